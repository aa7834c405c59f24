import numpy as np
from scenes import BOX, yard

import protopoint as pp


def coloured_panels(model, cloud, point):
    picture = np.asarray(model.explain(cloud, point).draw())
    return [bool((np.ptp(third, axis=2) > 20).any()) for third in np.array_split(picture, 3, axis=1)]


def test_the_picture_shows_the_query_beside_the_exemplars_that_the_model_has(yard_model, tmp_path):
    cloud = yard(50)
    point = np.argmax(cloud.label == BOX)
    assert coloured_panels(yard_model, cloud, point)[:2] == [True, True]
    yard_model.save(tmp_path / "shared.safetensors", exemplars=False)
    assert coloured_panels(pp.load(tmp_path / "shared.safetensors"), cloud, point) == [True, False, False]
