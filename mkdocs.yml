site_name: FloodGate
site_description: A benchmark and RL environment in which agents operate reservoirs
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [scripts/manual.py]
watch: [README.md, floodgate]

nav:
  - Home: index.md
  - Start:
      - Tutorial: start/tutorial.md
      - start/concepts.md
  - Guides:
      - guides/real-sets.md
      - guides/evaluate.md
      - guides/code-track.md
      - guides/results.md
      - guides/train.md
      - guides/gymnasium.md
      - guides/serve.md
      - guides/control-room.md
      - guides/plot-and-explain.md
      - guides/your-basin.md
      - guides/us-dams.md
      - guides/real-records.md
  - Explanation:
      - explanation/maths.md
      - explanation/supply.md
      - explanation/baselines.md
      - explanation/forecasts.md
      - explanation/task-sets.md
      - Sources of the data: explanation/sources.md
      - explanation/audit.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/episodes.md
      - reference/formats.md
      - reference/basins.md
      - reference/spreadsheets.md
      - reference/limits.md
      - Dataset card: reference/dataset-card.md
      - reference/changelog.md
  - Develop:
      - develop/architecture.md
      - develop/performance.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme's fonts would come from another host
  icon: {logo: material/waves}
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: public
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            preload_modules: [oracle, scoring, sim]  # floodgate exports names from these
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
