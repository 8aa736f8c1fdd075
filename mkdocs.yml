site_name: gbm_pipeline
site_description: Walk-forward stock ranking with gradient-boosted trees
strict: true
use_directory_urls: false
exclude_docs: "*.py*"
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Otherwise every page would ask a font server for one.
  features: [navigation.sections, navigation.footer, search.highlight, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site.css]

plugins:
  - search:
      separator: '[\s\-,:=.()`"/]+'  # So that risk_target finds portfolio.risk_target.

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - tutorial.md
  - Tasks:
      - source-folder.md
      - vendors.md
      - live-data.md
      - account.md
      - risk.md
      - report.md
      - front-ends.md
      - factors.md
      - research.md
      - own-models.md
      - audit.md
      - forecasts.md
      - operation.md
      - monitoring.md
      - scale-out.md
  - Explanation:
      - method.md
      - fundamentals.md
      - portfolio.md
      - optimiser.md
      - store.md
      - performance.md
  - Reference:
      - commands.md
      - settings.md
      - tables.md
      - features.md
      - python-api.md
      - development.md
      - changelog.md
