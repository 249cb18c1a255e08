"""Problems that are stated as a prior and a likelihood."""
