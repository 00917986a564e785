# From the root of a clone: conda env create -f environment.yml
name: reggnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[book]
      - jupyterlab
