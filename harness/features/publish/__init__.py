"""Present stored runs: an offline HTML report, tables for papers, and bundles for reviewers."""
