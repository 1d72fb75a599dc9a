#!/bin/sh
# Regenerate every table and figure in results/. Requires ORL, Yale, Yale B, LFW and opencv-python-headless<5.
exec python3 "$(dirname "$0")/reproduce.py" all
