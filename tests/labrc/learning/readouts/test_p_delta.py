import numpy as np

import labrc


def test_p_delta_on_xor_classifies_held_out_rows():
    features = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    labels = np.sign(features[:, 0] * features[:, 1])
    assert (
        np.mean(np.sign(labrc.PDelta().fit(features[:2000], labels[:2000]).predict(features[2000:])) == labels[2000:])
        > 0.85
    )
