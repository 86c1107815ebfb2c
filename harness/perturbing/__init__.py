"""Ask the same samples again with something changed, to see what the answers depend on."""
