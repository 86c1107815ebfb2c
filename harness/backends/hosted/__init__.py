"""Models behind an HTTP API: the providers, gateways and vLLM servers."""
