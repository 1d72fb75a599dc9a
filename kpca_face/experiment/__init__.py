"""Running an experiment: planning, parameter tuning, parallel evaluation, timing, and formatting of result rows."""
