"""A count together with an expert's decisions. It lies below the review page, since counting again must keep them."""
