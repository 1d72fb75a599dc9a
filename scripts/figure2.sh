#!/bin/sh
# Figure 2: recognition rate against cumulative contribution on Yale.
exec python3 "$(dirname "$0")/reproduce.py" figure2
