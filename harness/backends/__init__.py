"""The routes to models. Their libraries are imported only when a request has to be sent."""
