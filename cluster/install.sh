#!/usr/bin/env bash
# Usage: install.sh head|worker PYTHON
# Installs the checkout that `ray up` copied to ~/tripletune/source into ~/tripletune/venv.
set -euo pipefail
role=$1 python=$2
cd ~/tripletune

"$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and f"tripletune needs Python 3.11 to 3.14, and this machine has {sys.version.split()[0]}. Name another in the cluster file.")'
# Machines that share a home folder take turns.
exec 9>install.lock
flock 9
venv/bin/python -m pip --version >/dev/null 2>&1 || "$python" -m venv venv

# A worker may start days after the head, when there are newer releases.
constraints=versions.txt
[ "$role" = worker ] || constraints=source/cluster/constraints.txt
venv/bin/python -m pip install --quiet --constraint "$constraints" ./source
[ "$role" = worker ] || venv/bin/python -m pip list --format=freeze --exclude tripletune >versions.txt

# `ray down` and `ray exec` look for ray in a login shell. The folder goes last on the PATH, so that
# it hides no other program.
line='export PATH="$PATH:$HOME/tripletune/venv/bin"'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
