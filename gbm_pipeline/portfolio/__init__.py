"""From scores to weights, to returns after costs, to statistics and a verdict."""
