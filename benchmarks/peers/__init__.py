"""Other people's methods, behind the interface that `protopoint.evaluate` scores.

`randlanet`, `spunet` and `forest` each have `train(dataset, minutes)`, which gives an object with `.classes`
and `.segment(cloud)`. The minutes include loading. The networks also have `untrained(classes)`, for timing.
"""
