# The control for tppol23: the same factors, but each draw takes any of the 23 recipes, so none can betray a taxon.
defaults: [tppol23, _self_]

name: pooled
pooled: true
