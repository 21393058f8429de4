"""Commands in PowerShell and cmd. The places that they name are watched, as those of a Unix shell's are."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from betools.journal.shell.reach import reach

# A command, then what it names. `!` marks what it removes, and `blind` that it writes what cannot be told.
TABLE = r"""
Remove-Item -Recurse -Force ..\other                              → !../other
rm -r -fo -LiteralPath '..\other\my notes.txt' -ea 0              → !../other/my␣notes.txt
del -Path:..\other\a.txt, src\b.txt -Confirm:$false 2>$null       → !../other/a.txt !src/b.txt
if (Test-Path ..\other) { ri ..\other -Recurse }                  → !../other
Set-Location ..\other; Remove-Item a.txt                          → !../other/a.txt
pushd src; popd; Remove-Item ../other/a.txt                       → !../other/a.txt
$old = "..\other"; Remove-Item "$old\a.txt"                       → !../other/a.txt
Remove-Item ~\x, $HOME\y, $env:USERPROFILE\z                      → !../home/x !../home/y !../home/z
Move-Item ..\other\a.txt ..\other\new.txt                         → !../other/a.txt ../other/new.txt
Copy-Item src\b.txt -Destination ..\other                         → ../other/b.txt
Set-Content ..\other\new.txt -Value 'a/b'                         → ../other/new.txt
'text' >> ..\other\a.txt                                          → ../other/a.txt
sqlite3 ..\other\a.txt 'drop table t'                             → ../other/a.txt
Expand-Archive x.zip -DestinationPath ..\other                    → ../other
gci ..\other -Filter *.txt | where Length -gt 0 | Remove-Item     → !../other/*.txt
ls ..\other -r | % { Write-Host $_.Name; Remove-Item $_.FullName } → !../other/**/*
gci src | % { (Get-Content $_) -replace 'a','b' | Set-Content $_ } → src/*
foreach ($f in 'x','y') { if (Test-Path $f) { Remove-Item $f } }  → !x !y
$all = gci ..\other; Write-Host done; $all | Remove-Item          → !../other/*
Remove-Item (Join-Path .. other) -Recurse                         → !../other
[string]$p=Join-Path $HOME 'a/b'; Set-Content -Path $p x          → ../home/a/b
cd (Join-Path .. other); 'x' | Out-File "$($PWD)/a.txt"           → ../other/a.txt
[System.IO.File]::WriteAllText("$HOME\x", 'a/b')                  → ../home/x
$null = [IO.Directory]::Delete('..\other', $true)                 → !../other
(Get-Item ..\other\a.txt).Delete()                                → !../other/a.txt
$temp = New-TemporaryFile; Remove-Item $temp                      →
cmd /c "rd /s /q ..\other"                                        → !../other
cmd.exe //c del /f %USERPROFILE%\x                                 → !../home/x
pwsh -NoProfile -Command 'Remove-Item ..\other\a.txt'             → !../other/a.txt
Remove-Item $env:OUT -Recurse                                     → blind
$p = Read-Host; Set-Content $p x                                  → blind
$given = @{ Path = 'x' }; Remove-Item @given                      → blind
echo :) & del ..\other\a.txt                                      → !../other/a.txt
}; cmd /c "echo ) & del x"; ri y                                  → !x !y
$all = @('x'; 'y'); ri $all                                       → !x !y
$all = 'x',⏎'y'; ri $all,⏎z                                       → !x !y !z
$all = @('x'); $all += 'y'; ri $all                               → !x blind
$p = 'x'; if ($q) { $p = 'y' }; ri $p                             → !x !y
Set-Content x, y 'text'; Set-Content 'text' -Path z               → x y z
Move-Item x, y ..\other                                           → !x !y ../other/x ../other/y
foreach ($f in 'x','y') { [IO.File]::Move($f, "$f.old") }         → !x !y x.old y.old
foreach ($f in '*.a','*.b') { gci src -Filter $f | ri }           → !src/*.a !src/*.b
foreach ($d in 'x','y') { cd $d; ri z }                           → blind
if ($q) { cd src }; ri z                                          → blind
gi ..\other | gci | ri -Exclude x, y -ev failed                   → !../other/* !failed
'x' | % { "..\other\$_" } | ri                                    → !../other/x
'x' | % { ri $_ }; Get-Thing | % { ri $_ }                        → !x blind
Write-Host "gone: $(ri x)" '$(ri y)' @"⏎$(ri z)⏎"@                → !x !z
cmd /c del x (Get-Thing)                                          → !x blind
npm test 2>&1 # Remove-Item ..\other                              →
""".strip().splitlines()
ROWS = [
    (command.strip().replace("⏎", "\n"), set(names.split())) for command, names in (row.split("→") for row in TABLE)
]


@pytest.fixture
def files(project):
    for name in ("../other/a.txt", "../other/my notes.txt", "src/b.txt", "node_modules/left-pad/index.js"):
        project[name] = b"kept\n"


def test_a_command_names_its_places_and_may_write_anything(project, files):
    def shown(command):
        found = reach(command, str(project.root), is_powershell=True)
        assert str(project.root) in found.folders
        paths = {
            p: "!" * (p in found.removes) + os.path.relpath(p, project.root) for p in found.writes + found.mentions
        }
        return {name.replace(os.sep, "/").replace(" ", "␣") for name in paths.values()} | {*["blind"] * found.is_blind}

    assert {command: shown(command) for command, names in ROWS if shown(command) != names} == {}


def many(count):
    return ",".join(f"'../other/{n}'" for n in range(count))


@pytest.mark.parametrize(
    "command",
    [
        f"$all = {many(65)}; Remove-Item $all",
        f"{many(65)} | Remove-Item",
        f'$a = {many(9)}; $b = {many(9)}; Remove-Item "$a/$b"',
        f"$a = {many(9)}; Remove-Item (Join-Path $a $a)",
        "echo;" * 20_000 + "Remove-Item x",
        "(" * 5000 + "Remove-Item x",
        " " * 300_000 + "Remove-Item x",
    ],
    ids=["variable", "pipe", "string", "join", "steps", "depth", "length"],
)
def test_what_is_past_a_limit_counts_as_untold(tmp_path, command):
    assert reach(command, str(tmp_path), is_powershell=True).is_blind


@pytest.mark.parametrize(("count", "form"), [(70, "{} | Remove-Item"), (250, "Remove-Item {}")])
def test_the_loss_of_the_last_of_very_many_paths_gets_a_warning(project, files, ws, hook, count, form):
    project[last := f"../other/{count - 1}"], call = b"lost\n", {"command": form.format(many(count))}
    hook("PreToolUse", "PowerShell", call)
    project[last] = project["src/b.txt"] = None
    hook("PostToolUse", "PowerShell", call)
    assert any("could not tell where" in warning for warning in ws.rollback(session="run-1").warnings)


def test_no_text_makes_the_reading_fail(tmp_path):
    @given(st.lists(st.sampled_from([*" ".join(TABLE).split(), *"'\"`$(\n\0", "@'\n", "<#", "$a ="]), max_size=9))
    def check(words):
        assert reach(" ".join(words), str(tmp_path), is_powershell=True).folders

    check()


@pytest.mark.parametrize(
    ("command", "place", "reason"),
    [
        (r"Remove-Item -Recurse -Force ..\other", "../other", "elsewhere"),
        (r"Get-ChildItem ..\other | Remove-Item", "../other", "elsewhere"),
        (r"Remove-Item -Recurse node_modules\left-pad", "node_modules/left-pad", "not_stored"),
    ],
)
def test_a_loss_where_no_scan_looks_is_named(project, files, ws, hook, command, place, reason):
    tool = "Bash" if os.name == "nt" else "PowerShell"  # there, most clients run PowerShell under any name
    hook("PreToolUse", tool, {"command": command})
    if shutil.which("pwsh"):
        subprocess.run(["pwsh", "-NoProfile", "-Command", command], cwd=project.root, check=True)
    else:
        shutil.rmtree(project.root / place)
    project["src/b.txt"] = None
    hook("PostToolUse", tool, {"command": command})
    gaps = ws.rollback(session="run-1").gaps
    assert {gap.reason for gap in gaps} == {reason}
    assert all(os.path.basename(place) in gap.path for gap in gaps)
    assert project["src/b.txt"] == b"kept\n"
