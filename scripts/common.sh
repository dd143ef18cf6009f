# What the scripts share: packages, the build and the launcher's settings. Source it.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(build-essential libopenmpi-dev openmpi-bin libyaml-cpp-dev libcli11-dev
  libfmt-dev librandom123-dev libxsimd-dev libhdf5-openmpi-dev)
[[ -n ${Kokkos_ROOT:-} ]] || build_packages+=(libtrilinos-kokkos-dev)

fail() {
  echo "$(basename "$0"): error: $*" >&2
  exit 2
}

# Installs those of the given Debian packages that are missing. Elsewhere, the build names them.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  # One unreachable repository fails an update, although the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
    fail "these packages are missing and could not be installed: ${missing[*]}"
}

# As root, installs packages that each have a system service of their name. Debian starts and
# enables a new service, so this stops and disables it. One that was there before is left alone.
install_without_services() {
  local service new=()
  for service in "$@"; do
    [[ -e /etc/init.d/$service ]] || new+=("$service")
  done
  install_packages "$@"
  for service in "${new[@]}"; do
    [[ -e /etc/init.d/$service ]] || continue
    invoke-rc.d --quiet "$service" stop
    update-rc.d "$service" disable
  done
}

# configure PRESET [CMAKE_OPTION]...
configure() {
  local preset=$1 program log
  shift
  install_packages "${build_packages[@]}"
  for program in cmake mpirun; do
    command -v $program >/dev/null || fail "$program is missing; docs/building.md lists what is needed"
  done
  log=$(cd "$root" && cmake --preset "$preset" "$@" 2>&1) ||
    fail "$log"$'\n'"CMake did not find what it names above; docs/building.md lists what is needed"
}

# build PRESET [BUILD_OPTION]...
build() {
  local preset=$1
  shift
  cmake --build "$root/build/$preset" --parallel "$(nproc)" "$@"
}

# Builds the release program alone. A new build folder then needs none of the tests' packages.
build_program() {
  if [[ -e $root/build/release/godwit ]]; then
    configure release
  else
    configure release -DGODWIT_TESTS=OFF
  fi
  build release --target godwit_app
}

if ((EUID == 0)); then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi
# With more ranks than cores, Open MPI 4 and 5 then run, and yield the core while they wait.
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
