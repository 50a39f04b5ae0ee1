# Jupyter Book's settings. Build with `latentscale build`, which first runs the studies.
title: latentscale
author: The latentscale developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [conditions, "**.ipynb_checkpoints"]
bibtex_bibfiles: [references.bib]

execute:
  # `latentscale build` executes the chapters itself, and knows when their outputs are stale.
  # Jupyter Book's cache would not notice a change to the library, the params or the results.
  execute_notebooks: force
  timeout: -1

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

html:
  extra_footer: Text under CC BY 4.0, code under BSD-3-Clause.

sphinx:
  recursive_update: true
  config:
    # In full, to leave out Jupyter Book's sphinx_thebe, which puts a script error on every page.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinxcontrib.bibtex
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - latentscale.publishing.downloads
      - latentscale.publishing.search
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    html_domain_indices: false
    default_role: code
    autodoc_typehints: none
    autodoc_member_order: bysource
    add_module_names: false
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    maximum_signature_line_length: 100
    nb_execution_raise_on_error: true
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    copybutton_exclude: .linenos, .gp, .go # prompts, and the output between them
    nb_render_markdown_format: myst # computed sentences hold mathematics and links
    html_context: {default_mode: auto} # or the theme logs an error
    html_theme_options:
      navbar_persistent: [] # or the theme shows two search bars
      logo: {text: latentscale}
