#!/bin/sh
# Recognition rate against component count and occlusion, and the standard protocols of Yale, Yale B and LFW.
exec python3 "$(dirname "$0")/reproduce.py" protocols
