site_name: dimred
site_dir: build/manual
strict: true
exclude_docs: "*.py"
use_directory_urls: false
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - conventions.md
  - pca.md
  - tsne.md
  - spectral.md
  - discriminants.md
  - kernels.md
  - metric-learning.md
  - autoencoders.md
  - derivatives.md
  - building-blocks.md
  - scale.md
  - scikit-learn.md
  - saving.md
  - plots.md
  - textbooks.md
  - benchmarks.md
