"""The routes to models. A route imports its libraries only when a request has to be sent."""
