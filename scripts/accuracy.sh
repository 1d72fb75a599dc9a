#!/bin/sh
# Recognition rates of the best preset and the classic baselines.
exec python3 "$(dirname "$0")/reproduce.py" accuracy
