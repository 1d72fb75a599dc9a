#!/bin/sh
# Table 1: run time of the two combinations on ORL. Run it on an idle machine.
exec python3 "$(dirname "$0")/reproduce.py" table1
