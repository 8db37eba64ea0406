#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-3.0-or-later
# Sets up an environment with GNU Radio on first use, and runs dronewatch in it.
#
#   ./run.sh demo [ARGS]            detect drones in a built-in scene
#   ./run.sh test [PYTEST ARGS]     lint, types and tests
#   ./run.sh setup [--gpu|--cpu]    only the set-up, with the training and test extras
#   ./run.sh ARGS                   dronewatch ARGS
#
# DRONEWATCH_VENV is the environment's folder, and DRONEWATCH_PYTHON the Python to make it from.
set -euo pipefail

GNURADIO_PACKAGES=(gnuradio gir1.2-gtk-3.0 python3-gi-cairo python3-scipy python3-venv)
# Every Debian package that the tests need.
TEST_PACKAGES=(chromium chromium-driver cmake git make mosquitto openssl)
TORCH=torch==2.13.0

root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
venv=$(realpath -ms "${DRONEWATCH_VENV:-$root/.venv}")
python=$venv/bin/python
stamp=$venv/dronewatch-setup

say() { echo "run.sh: $*" >&2; }
fail() { say "$*"; exit 1; }

# Asks only where somebody can answer. Standard input may be carrying samples.
agreed() {
    local reply
    if [[ -t 0 ]]; then
        read -rp "Go ahead? [Y/n] " reply || return
    elif [[ -t 2 ]] && (: </dev/tty) 2>/dev/null; then
        read -rp "Go ahead? [Y/n] " reply </dev/tty || return
    fi
    [[ ${reply:-y} == [Yy]* ]]
}

is_installed() { [[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

install_system_packages() {
    local package missing=() as_root=()
    command -v apt-get >/dev/null || return
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "installing on this system, with apt-get: ${missing[*]}"
    agreed || return
    "${as_root[@]}" apt-get update -qq </dev/null || say "going on with the package lists as they are"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null || return
    # Debian starts the broker as a service, on loopback. The tests start their own, and one that was
    # there before is left alone.
    if [[ " ${missing[*]} " == *" mosquitto "* ]] && is_installed mosquitto; then
        say "stopping and disabling the mosquitto service that came with the package"
        "${as_root[@]}" invoke-rc.d mosquitto stop </dev/null || true
        "${as_root[@]}" update-rc.d mosquitto disable </dev/null
    fi
}

# Fails unless this Python is new enough and loads GNU Radio. -s hides a stray numpy in ~/.local.
numpy_major_of() {
    "$1" -sPc 'import numpy; from gnuradio import gr; print(numpy.__version__.split(".")[0])' 2>/dev/null
}

find_python() {
    local candidate candidates=(${CONDA_PREFIX:+"$CONDA_PREFIX/bin/python"} python3 /usr/bin/python3)
    [[ -z ${DRONEWATCH_PYTHON:-} ]] || candidates=("$DRONEWATCH_PYTHON")
    for candidate in "${candidates[@]}"; do
        candidate=$("$candidate" -c 'import sys; print(sys._base_executable)' 2>/dev/null) || continue
        numpy_major_of "$candidate" >/dev/null && echo "$candidate" && return
    done
    return 1
}

create_venv() {
    local base
    if ! base=$(find_python); then
        [[ -z ${DRONEWATCH_PYTHON:-} ]] ||
            fail "$DRONEWATCH_PYTHON is not a Python 3.11 or later that loads GNU Radio. Check DRONEWATCH_PYTHON."
        install_system_packages "${GNURADIO_PACKAGES[@]}" && base=$(find_python) ||
            fail "found no Python 3.11 or later that loads GNU Radio. Install GNU Radio 3.10 from your" \
                "system's packages or from conda-forge, or set DRONEWATCH_PYTHON. See docs/install.md."
    fi
    "$base" -c 'import ensurepip' 2>/dev/null || install_system_packages python3-venv ||
        fail "$base cannot make a virtual environment. Install its venv package."
    say "making $venv from $base"
    "$base" -m venv --system-site-packages "$venv"
}

pip() { "$python" -Pm pip --disable-pip-version-check --quiet "$@" </dev/null; }

has_package() {
    "$python" -Pc 'import sys, importlib.metadata as m; m.version(sys.argv[1])' "$1" 2>/dev/null
}

# The requirements in pyproject.toml, with the ONNX Runtime package $1 and the extras $2...
requirements() {
    "$python" -P - "$root/pyproject.toml" "$@" <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
extras = [line for extra in sys.argv[3:] for line in project["optional-dependencies"][extra]]
print(*(line.replace("onnxruntime", sys.argv[2]) for line in project["dependencies"] + extras), sep="\n")
END
}

# What an installation depends on. $1 is "runtime" or "full".
stamp_for() { printf '%s\n' "$1" "$root" "${TEST_PACKAGES[*]} $TORCH" "$(<"$root/pyproject.toml")"; }
is_set_up() { [[ -x $python && -f $stamp && $(<"$stamp") == "$(stamp_for "$1")" ]]; }

install_packages() {
    local level=$1 runtime=$2 base major other=onnxruntime extras=() pins=()
    [[ -x $python && -x $venv/bin/pip ]] || create_venv
    base=$("$python" -c 'import sys; print(sys._base_executable)')
    major=$(numpy_major_of "$base") ||
        fail "$base, from which $venv was made, does not load GNU Radio. Remove $venv and try again."
    if [[ $level == full ]]; then
        install_system_packages "${TEST_PACKAGES[@]}" || say "some tests need: ${TEST_PACKAGES[*]}"
        extras=(train test) pins=("$TORCH")
    fi
    [[ -n $runtime ]] || { has_package onnxruntime-gpu && runtime=onnxruntime-gpu || runtime=onnxruntime; }
    [[ $runtime == onnxruntime-gpu ]] || other=onnxruntime-gpu

    say "installing Python packages into $venv${extras:+, with the training and test extras}"
    rm -f "$stamp"
    # The two share their files, so removing one breaks the other.
    ! has_package "$other" || pip uninstall --yes onnxruntime onnxruntime-gpu
    requirements "$runtime" "${extras[@]}" >"$venv/requirements.txt"
    # pip would warn that onnxruntime is missing beside onnxruntime-gpu, and of unrelated system packages.
    pip install --no-warn-conflicts --requirement "$venv/requirements.txt" "numpy==$major.*" "${pins[@]}"
    pip install --no-deps --editable "$root"
    say "compiling the signal processing, once"
    "$python" -Pm dronewatch monitor scene:demo --json </dev/null >/dev/null || say "that failed: see ./run.sh doctor"
    stamp_for "$level" >"$stamp"
}

# set_up LEVEL [ONNX RUNTIME PACKAGE]. With a second argument, even an empty one, it always installs.
set_up() {
    local level=$1
    is_current() { (($# == 1)) && { is_set_up full || is_set_up "$1"; }; }
    is_current "$@" && return
    mkdir -p "$venv"
    {
        # Both ends of a pipeline may get here at once.
        ! command -v flock >/dev/null || flock 9
        if ! is_current "$@"; then
            [[ $(head -n 1 "$stamp" 2>/dev/null) != full ]] || level=full
            install_packages "$level" "${2:-}"
        fi
    } >&2 9<"$venv"
}

run_tests() {
    local argument tests=("$root/tests")
    (cd "$root" && "$python" -m ruff check && "$python" -m ruff format --check && "$python" -m mypy)
    for argument; do
        [[ ! -e ${argument%%::*} ]] || tests=()
    done
    PATH=$venv/bin:$PATH exec "$python" -Pm pytest -c "$root/pyproject.toml" -n 2 "$@" "${tests[@]}"
}

case ${1:-} in
setup)
    case ${*:2} in
    "") set_up full "" ;;
    --gpu) set_up full onnxruntime-gpu ;;
    --cpu) set_up full onnxruntime ;;
    *) say "setup takes only --gpu or --cpu"; exit 2 ;;
    esac
    say "ready: $venv"
    ;;
test)
    set_up full
    run_tests "${@:2}"
    ;;
*)
    case ${1:-} in
    train | reproduce) set_up full ;;
    *) set_up runtime ;;
    esac
    exec "$venv/bin/dronewatch" "$@"
    ;;
esac
