"""Choose a prompt on some clusters, and judge the choice on the others."""
