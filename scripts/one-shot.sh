#!/bin/sh
# Recognition rates of the one-shot and best presets, with 1, 2 and 5 training images per person.
exec python3 "$(dirname "$0")/reproduce.py" one-shot
