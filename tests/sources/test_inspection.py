import pytest
import typer
from sources.samples import forecast
from typer.testing import CliRunner

from tailcast.cli.inspect import inspect as command
from tailcast.errors import InputError
from tailcast.sources import inspect


def test_the_command_shows_axes_and_gaps(tmp_path):
    forecast(starts=9).drop_isel(time=3).assign_attrs(simulated=1).to_netcdf(tmp_path / "a.nc")
    app = typer.Typer()
    app.command()(command)
    text = CliRunner().invoke(app, [str(tmp_path / "a.nc")]).stdout
    assert "NetCDF, WeatherBench layout, simulated" in text
    assert "every 12 h; 1 missing, the first at 2024-01-02 12:00" in text
    assert "members  5  (from 'number')" in text
    assert "In doubt" not in text


def test_following_the_advice_removes_each_doubt(tmp_path):
    data = (
        forecast("tp").drop_attrs().rename(prediction_timedelta="day").assign_coords(day=[1, 2, 3])
    )
    data.to_netcdf(path := tmp_path / "a.nc")
    assert "#lead=day,lead_units=d" in inspect(path).doubts[0]
    units, window = inspect(f"{path}#lead=day,lead_units=d").doubts
    assert "#units=" in units
    assert "#window=24h" in window
    assert inspect(f"{path}#lead=day,lead_units=d,units=mm,window=24h").doubts == []


def test_damage_is_an_error_not_a_doubt(tmp_path):
    forecast().to_netcdf(path := tmp_path / "a.nc")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        inspect(path)


@pytest.mark.parametrize(("units", "doubts"), [("MW", 0), ("kWh", 0), ("K", 1)])
def test_a_meter_needs_no_variable_name(units, doubts):
    assert len(inspect(forecast().t2m.rename(None).assign_attrs(units=units)).doubts) == doubts


def test_a_table_of_only_observed_columns_has_a_section_for_each(tmp_path):
    path = tmp_path / "generation.csv"
    path.write_text("time,solar_actual (MW),hydro_actual (MW)\n2024-01-01,1.5,2.5\n")
    sections = inspect(path).sections
    values = {title: fields[""].load().item() for title, fields in sections.items()}
    assert values == {"Observations (#solar_actual)": 1.5, "Observations (#hydro_actual)": 2.5}
