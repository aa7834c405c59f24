from protopoint import threads


def test_a_kernel_runs_where_its_cache_cannot_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    def twice(value):
        return 2 * value

    # File modes don't bind root, so the refusal is made where numba tries each folder.
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    monkeypatch.setattr(threads._CompilingNotice, "later", threads._CompilingNotice.later)
    assert threads.kernel(twice)(21) == 42
    assert "NUMBA_CACHE_DIR" in threads._CompilingNotice.later
