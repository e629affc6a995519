"""The tests that `make test` leaves to `make test-all`.

A test belongs here if it fits a model of its own, starts a server or a browser, or otherwise takes
more than a few seconds. `@pytest.mark.slow` on a test has the same effect.
"""

ALL = ("test_",)
# For each file, what the names of its slow tests start with. Files run in this order, roughly the
# longest first, since a long file that starts last leaves the other processes idle.
SLOW_TESTS = {
    "test_docs.py": ("test_examples_run",),
    "test_tuning.py": ("test_a_faults_only_event", "test_two_workers"),
    "test_estimator.py": ALL,
    "test_export.py": ALL,
    "test_working_plant.py": ALL,
    "test_fitting.py": ALL,
    "test_instruments.py": ALL,
    "test_paper_training.py": ALL,
    "test_service_state.py": ALL,
    "test_explain.py": (
        "test_a_model_of_normal_data",
        "test_a_model_of_format_1",
        "test_attention_rests",
        "test_the_report_draws",
        "test_the_papers",
    ),
    "test_storage.py": ("test_models_of_format", "test_a_format_1"),
    "test_reading_dialects.py": ("test_every_path_gives_the_values",),
    "test_comparison.py": ALL,
    "test_paper_networks.py": ALL,
    "test_report_page.py": ALL,
    "test_service_sources.py": ALL,
    "test_service_page.py": ALL,
    "test_service_demo.py": ALL,
    "test_service_scoring.py": ALL,
    "test_cli.py": ("test_fit_names_the_device", "test_monitor_answers_before"),
    "test_paper_experiments.py": ALL,
    "test_stream_training.py": ALL,
    "test_reading_sql.py": ALL,
    "test_inspect.py": ALL,
}
