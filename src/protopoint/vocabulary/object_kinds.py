"""Fine kinds of simulated objects, such as a lamp or a cone, which train the object embedding.

A simulated cloud has a kind for each point in its field KIND_FIELD: 0 on surfaces, and on a thing either the number of
a named kind, which each kind of scan counts from 1, or that of a family of random shapes.
"""

KIND_FIELD = "object_kind"
FIRST_FAMILY = 192
FAMILIES = 256
KINDS = FIRST_FAMILY + FAMILIES
CLASS_KINDS = 64  # after those: where labels have ids but no fine kinds, each class is a kind
