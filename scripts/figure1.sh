#!/bin/sh
# Figure 1: recognition rate against cumulative contribution on ORL.
exec python3 "$(dirname "$0")/reproduce.py" figure1
