# Sourced before `ray start`.
export PATH="$HOME/tripletune/venv/bin:$PATH"
# Jobs use this variable, because ~/.bashrc may change their PATH again.
export TRIPLETUNE_PYTHON="$HOME/tripletune/venv/bin/python"
# Even with usage statistics off, a head sends one report to say so.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off
# Allow machines with different patch releases of Python, such as 3.12.3 and 3.12.7.
export RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard
