"""The fit with `metric="adaptive"`: for each target, a blend of kriging models that also learn
how to transform the inputs and the target."""
