"""The headline figure: the default network on the Braatz files of Tennessee Eastman."""

import tefd_tf
from tefd_tf.datasets import load_braatz

# docs/results.md has the measured rate. The margin is for other processors' rounding.
LEAST_DIAGNOSIS_RATE = 0.85


def test_the_default_network_keeps_its_diagnosis_rate():
    train, test = load_braatz()
    assert tefd_tf.evaluate(tefd_tf.fit(train), test).diagnosis_rate >= LEAST_DIAGNOSIS_RATE
