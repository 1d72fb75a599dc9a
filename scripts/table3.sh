#!/bin/sh
# Table 3 on ORL and Yale, and its heatmap over sigma2 and b on ORL.
exec python3 "$(dirname "$0")/reproduce.py" table3
