import pytest


@pytest.mark.parametrize(
    "line",
    [
        "-thresh 0.5 detector test tiny a.png -ext_output",
        "detector -ext_output test tiny -thresh .5 a.png",
        "detector test --thresh 0.5 --ext-output tiny a.png",
        "detector test tiny a.png --thresh=0.5 –ext_output",
        "detector test -thresh 0.5 -ext_output -thresh 0.9 -- tiny a.png",
    ],
)
def test_flags_go_anywhere_with_one_dash_or_two(detect, cli, line):
    expected = detect("a.png", "-thresh", 0.5).found
    assert cli(*line.split()).out.splitlines()[1:] == expected != detect("a.png").found


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-tresh 0.5", "Did you mean -thresh?"),
        ("-thresh 25", "range"),
        ("-thresh nan", "not a finite number"),
        ("-thresh 0,5", "not a valid number"),
        ("-out -dont_show", "-out needs a value"),
        ("-dont_show=0", "takes no value"),
    ],
)
def test_a_bad_flag_stops_the_run(detect, flags, message):
    result = detect("a.png", *flags.split())
    assert result.status != 0
    assert not result.out
    assert message in result.errors[0]


@pytest.mark.parametrize("flag", ["-fps 30", "-fullscreen", "-gpus 0,1"])
def test_darknet_flags_without_effect_get_a_notice(detect, flag):
    result = detect("a.png", *flag.split())
    assert result.found == detect("a.png").found
    assert f"notice: {flag.split()[0]} is ignored" in result.err
