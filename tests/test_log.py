from memobs.core import log


def test_fields_are_redacted_and_reach_handlers_as_attributes(caplog):
    log.warning(
        "the job failed", job="prune", error=OSError("password=Tr0ub4dor33\nnext"), tries=2, empty=None
    )
    (record,) = caplog.records
    assert (record.name, record.job, record.tries) == ("memobs", "prune", 2)
    assert record.error.startswith("password=[REDACTED]")
    assert "\n" not in record.error
    assert record.getMessage().startswith('memobs: the job failed job=prune error="password=[REDACTED]')
    assert record.getMessage().endswith('next" tries=2')


def test_warnings_with_one_key_are_logged_once(caplog):
    for key in ("a", "a", "b", None, None):
        log.warning("again", key=key)
    assert [record.getMessage() for record in caplog.records] == ["memobs: again"] * 4
