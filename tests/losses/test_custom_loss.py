import numpy as np
import pytest
from numpy.testing import assert_allclose

import thalweg
from reference import flat, parameters
from thalweg import FNN, losses


def squares(raw, target):
    return ((raw - target) ** 2).mean(axis=1), 2 * (raw - target) / raw.shape[1]


def test_it_scores_and_trains_as_the_built_in_loss_that_it_imitates(data, rng):
    (x, y), weights, results = data, rng.random(50), []
    for loss in (losses.MSE(), losses.Custom(squares)):
        net = FNN([3, 9, 2], loss=loss, dtype="float64", weight_decay=0.01, random_state=0, n_jobs=2)
        history = net.fit(x, y, epochs=3, sample_weight=weights, validation_fraction=0.2)
        value, slopes = loss.value_and_gradient(x[:, :2], y, sample_weight=weights)
        scalars = np.array([value, net.loss(x, y), *history.loss, *history.validation_loss])
        results.append(flat([scalars, slopes, parameters(net)], *net.gradient(x, y)))
    assert_allclose(*results, atol=1e-12)


def test_zero_weight_silences_an_infinite_row():
    loss = losses.Custom(lambda raw, target: (np.array([np.inf, 2]), np.array([[np.inf], [3]])))
    value, gradient = loss.value_and_gradient([0, 0], [0, 0], sample_weight=[0, 5])
    assert (value, gradient.tolist()) == (2, [0, 3])


def test_its_link_is_applied_in_inference(data):
    plain, linked = (
        FNN([3, 2], loss=losses.Custom(squares, link=link), random_state=0) for link in ("identity", "exp")
    )
    assert_allclose(linked.infer(data[0]), np.exp(plain.infer(data[0])), rtol=1e-6)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_what_it_raises_reaches_the_caller_and_the_network_survives(data, error):
    calls = []

    def failing(raw, target):
        calls.append(None)
        if len(calls) == 6:
            raise error("mine")
        return squares(raw, target)

    net = FNN([3, 4, 2], loss=losses.Custom(failing), random_state=0)
    with pytest.raises(error, match="mine"):
        net.fit(*data, epochs=5, batch_size=13)
    assert (len(calls), len(net.history), net.history.stopped) == (6, 1, "interrupted")
    assert net.fit(*data, epochs=2).stopped == "epochs"


def test_it_may_scribble_on_its_arguments_and_sees_subnormal_numbers(data):
    def scribbling(raw, target):
        assert np.float32(1e-38) / 100 > 0
        result = squares(raw, target)
        raw[...] = target[...] = np.nan
        return result

    nets = [FNN([3, 4, 2], loss=losses.Custom(each), random_state=0) for each in (squares, scribbling)]
    first, second = (net.fit(*data, epochs=2).loss for net in nets)
    assert first == second


def test_mistakes_are_explained(data):
    with pytest.raises(ValueError, match=r"values of shape \(16,\).*returned \(\) and \(16, 2\)"):
        FNN([3, 2], loss=losses.Custom(lambda raw, _: (1.0, raw))).fit(*data)
    with pytest.raises(OverflowError, match=r"before training\. Check the custom loss"):
        FNN([3, 2], loss=losses.Custom(lambda raw, _: (raw[:, 0] * np.nan, raw))).fit(*data)
    with pytest.raises(TypeError, match="needs a function"):
        losses.Custom("mse")


def test_a_loaded_model_predicts_and_asks_for_its_function_to_train(data, tmp_path):
    net = FNN([3, 2], loss=losses.Custom(squares, link="exp"), random_state=0)
    net.save(tmp_path / "net")
    loaded = thalweg.load(tmp_path / "net")
    assert (loaded.infer(data[0]) == net.infer(data[0])).all()
    with pytest.raises(ValueError, match="hold no code"):
        loaded.fit(*data)
    loaded.objective = net.objective
    assert loaded.loss(*data) == net.loss(*data)


def test_it_is_given_each_batch_whole(rng):
    def counted(raw, target):
        sizes.append(len(raw))
        return squares(raw, target)

    sizes, x = [], rng.normal(size=(402, 27))
    FNN([27, 99, 27], loss=losses.Custom(counted), n_jobs=2).fit(x, x, epochs=1, batch_size=250)
    assert sizes == [250, 152]
