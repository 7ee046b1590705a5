import pytest

from lmos.errors import InputError


def test_tags_become_columns_with_their_own_types(parsed):
    content = "t,Tag Name,Value,Unit\n0,flow,1.5,l/s\n0,state,open,\n1,flow,<0.05,l/s\n2,state,shut,\n"
    assert parsed(content) == {"t": [0, 1, 2], "flow": [1.5, "<0.05", None], "state": ["open", None, "shut"]}


def test_a_log_with_a_site_and_a_sensor(parsed):
    content = "site,meas_name,ts,sensor,meas_val_f\nS1,ac_power,2016-03-05 19:45:00,19_A,2.5\n"
    assert parsed(content) == {"site": ["S1"], "ts": ["2016-03-05 19:45:00"], "sensor": ["19_A"], "ac_power": [2.5]}


def test_replicates_and_series_keep_their_rows(parsed):
    content = "id,t,variable,value\n007,0,a,1\n007,0,a,2\n007,0,b,3\n7,0,a,4\n"
    assert parsed(content) == {"id": ["007", "007", "7"], "t": [0, 0, 0], "a": [1, 2, 4], "b": [3, None, None]}


def test_each_reading_keeps_its_quality(parsed):
    content = "t,tag,value,quality\n0,a,1,Good\n0,b,2,Bad\n1,a,3,Good\n1,b,4,Good\n"
    assert parsed(content) == {"t": [0, 0, 1], "quality": ["Good", "Bad", "Good"], "a": [1, None, 3], "b": [None, 2, 4]}


def test_a_wide_table_with_such_names_stays(parsed):
    assert parsed("t,signal,value\n0,1.5,2\n1,2.5,3\n") == {"t": [0, 1], "signal": [1.5, 2.5], "value": [2, 3]}


def test_a_tag_is_one_however_its_spaces_are_encoded(parsed):
    assert parsed("t,tag,value\n0,Temp 1,1\n1,Temp\N{NO-BREAK SPACE}1,2\n") == {"t": [0, 1], "Temp 1": [1, 2]}


def test_a_covariate_stays_even_if_it_follows_the_tag(parsed):
    assert parsed("t,assay,value,dose\n0,od,1,5\n0,glc,3,6\n")["dose"] == [5, 6]


def test_options(parsed):
    assert parsed("t,was,viel\n0,a,1\n0,b,2\n", tag="was", value="viel") == {"t": [0], "a": [1], "b": [2]}
    assert parsed("t,tag,value\n0,a,1\n", pivot=False) == {"t": [0], "tag": ["a"], "value": [1]}
    with pytest.raises(InputError, match="--value"):
        parsed("t,was,viel\n0,a,1\n", tag="was")


def test_a_reading_without_a_tag_is_named(parsed):
    with pytest.raises(InputError, match="'2' in row 3 of column 'value' has no tag"):
        parsed("t,tag,value\n0,a,1\n1,,2\n")
