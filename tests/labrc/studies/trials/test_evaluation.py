import labrc
from labrc.studies.request import Request
from labrc.studies.trials.evaluation import TrialEvaluator

OPTIONS = {"nodes": 10, "train": 300, "validation": 100, "test": 100}


def test_evaluator_repeated_candidate_is_parsed_once(monkeypatch):
    parsed_changes = []
    parse_experiment = Request.parse_experiment

    def record_parse(request, changes):
        parsed_changes.append(changes)
        return parse_experiment(request, changes)

    monkeypatch.setattr(Request, "parse_experiment", record_parse)
    with labrc.open_reservoir("ideal") as reservoir:
        evaluator = TrialEvaluator(Request("narma10", reservoir, OPTIONS), reservoir)
        candidate = evaluator.untuned.with_options({"kappa": 0.5})
        surrogate_trial = evaluator.evaluate_on_surrogate(candidate)
        bench_trial = evaluator.evaluate_on_bench(candidate)
        evaluator.evaluate_on_test_data(candidate)
    assert parsed_changes == [{"kappa": 0.5}]
    assert surrogate_trial.validation is None
    assert bench_trial.validation.states.shape == (len(bench_trial.validation.inputs), 10)


def test_evaluator_invalid_option_rejects_trial():
    with labrc.open_reservoir("ideal") as reservoir:
        evaluator = TrialEvaluator(Request("narma10", reservoir, OPTIONS), reservoir)
        trial = evaluator.evaluate_on_bench(evaluator.untuned.with_options({"kappa": -1}))
    assert "kappa" in trial.error and trial.validation is None
