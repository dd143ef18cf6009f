"""The recipe for Spack 1.0 or later. It is untested: see docs/porting.md."""

from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage

from spack.package import conflicts, depends_on, requires, variant, version


class Godwit(CMakePackage, CudaPackage, ROCmPackage):
    """A particle-migration mini-app for scaling studies, and a reference to port."""

    # The source is the Git checkout that holds this recipe.
    git = Path(__file__).resolve().parents[4].as_uri()
    version("main", branch="main")

    variant("openmp", default=False, description="Run threads on the host")
    variant("sycl", default=False, description="Use Kokkos's SYCL back end")
    variant("scripts", default=True, description="Python packages for study, plot and verify")

    depends_on("c", type="build")  # CMake's FindHDF5 needs it.
    depends_on("cxx", type="build")
    depends_on("cmake@4.4:", type="build")
    conflicts("%gcc@:15", when="~cuda", msg="Godwit needs GCC 16 or later")
    conflicts("%gcc@:11", msg="The host compiler of nvcc must be GCC 12 or later")

    depends_on("mpi@3.1:")
    depends_on("hdf5@1.10.7:1.10,1.12.1: +mpi")
    depends_on("kokkos@4.1: cxxstd=20")
    # The installed CMake package looks for these again, so they are not only for the build.
    for library in ("cli11@2:", "fmt@9:", "random123", "xsimd@8:", "yaml-cpp@0.7:"):
        depends_on(library)
    for package in ("python@3.10:", "py-pyyaml", "py-h5py", "py-matplotlib"):
        depends_on(package, type="run", when="+scripts")

    for back_end in ("openmp", "sycl", "cuda", "rocm"):
        depends_on(f"kokkos+{back_end}", when=f"+{back_end}")
        depends_on(f"kokkos~{back_end}", when=f"~{back_end}")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
    for arch in ROCmPackage.amdgpu_targets:
        depends_on(f"kokkos amdgpu_target={arch}", when=f"+rocm amdgpu_target={arch}")
    depends_on("kokkos+wrapper", when="+cuda %gcc")
    requires("^kokkos+cuda_lambda", when="+cuda ^kokkos@:4")

    def cmake_args(self) -> list[str]:
        # Spack's compiler wrappers already tune for the spec's target.
        arguments = [self.define("GODWIT_NATIVE", False), self.define("GODWIT_TESTS", False),
                     self.define("MPI_CXX_COMPILER", self.spec["mpi"].mpicxx)]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("CMAKE_CXX_COMPILER", self["kokkos"].kokkos_cxx))
        elif self.spec.satisfies("+rocm"):
            arguments.append(self.define("CMAKE_CXX_COMPILER", self.spec["hip"].hipcc))
        return arguments
