#!/bin/sh
# Ablation of the best preset on ORL, Yale and Yale B.
exec python3 "$(dirname "$0")/reproduce.py" ablation
