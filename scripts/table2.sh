#!/bin/sh
# Table 2: run time of the two combinations on Yale. Run it on an idle machine.
exec python3 "$(dirname "$0")/reproduce.py" table2
