name: quenched
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  # MPI stack
  - mpich=4
  - mpi4py=4
  - h5py=3.*=mpi_mpich*
  - petsc=*=*real*
  - petsc4py
  - slepc4py
  # Product
  - pytorch-cpu=2.14.1
  - parsl>=2026.4.20,<=2026.11.30
  - numba
  - numpy
  - scipy
  - matplotlib-base
  - pydantic=2
  - typer
  - rich
  - jinja2
  - safetensors
  - threadpoolctl
  - python-xxhash
  - psutil
  # Horovod's build and run-time needs
  - pip
  - setuptools
  - cxx-compiler
  - cmake<4
  - make
  - cloudpickle
  - pyyaml
  - cffi
  - packaging
  # Tests and checks
  - pytest
  - pytest-xdist
  - hypothesis
  - pandas
  - xarray
  - mpmath
  - sqlalchemy=2.0
  - networkx
  - ruff
  - mypy
  - pip:
      - import-linter>=2.6
