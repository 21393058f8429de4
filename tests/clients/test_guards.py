"""The guards of typed mode. In these commands, ⏎ stands for a line break."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betools.cli.clients.payloads import parse
from betools.cli.guards import answer
from betools.journal import Workspace

ORDINARY = (Path(__file__).parent / "ordinary.txt").read_text(encoding="utf-8").splitlines()
WRITES = r"""
sed -i s/1/2/ a.py
sed -i.bak -e s/1/2/ -e s/3/4/ a.py
sed -i '' 's/1/2/' a.py
sed -Ei 's/1/2/' "a.py"
/usr/bin/sed --in-place=.bak s/1/2/ /tmp/b.py a.py
sed s/1/2/ -i src/*
sed -i s/1/2/ README.md
sed -i /x/d requirements.txt
perl -pi -e 's/1/2/' a.py
perl -0777 -i.bak -pe 's/1/2/' a.py
ruby -i -pe 'x' a.py
gawk -i inplace '{ print }' a.py
echo x > a.py
echo x>>a.py
printf 'x\n' >| src/new.ts
echo x &> a.py
> a.py
>a.py echo x
echo x > 'my file.py'
echo x > my\ file.py
echo x > Makefile
echo x > App.swift
echo x >> README.md
echo '{}' > package.json
{ echo a; echo b; } > config.yaml
git show HEAD~1:a.py > a.py
cd . && cat > a.py <<E⏎x⏎E
cat <<'EOF' > docs/new.md⏎it's⏎EOF
cat <<-EOF | tee a.py⏎	x⏎	EOF
cat > a.py <<E; ls⏎x⏎E
cat > a.py <<A && cat > b.py <<B⏎x⏎A⏎y⏎B
cat > /tmp/x <<E && echo x > a.py⏎x⏎E
cat > /tmp/x <<E⏎x⏎E⏎echo x > a.py
cat <<< x > a.py
echo x | tee a.py
echo x | sudo tee -a README.md > /dev/null
echo eA== | base64 -d > a.py
echo x | dd of=a.py
sed s/1/2/ a.py | sponge a.py
sed s/1/2/ a.py > /tmp/new && mv /tmp/new a.py
echo x > /tmp/new.py; cp /tmp/new.py src
git apply fix.patch
bet write a.py -c x
bet --root . replace a.py:1 -c x
git -C src apply -3 <<E⏎x⏎E
patch -p1 < fix.patch
patch a.py fix.patch
cat fix.patch | patch -p 1
apply_patch <<'E'⏎*** Begin Patch⏎*** Delete File: a.py⏎*** End Patch⏎E
python -c "open('a.py', 'w').write('x')"
python3.12 -uc 'open("a.py", mode="a")'
uv run --with x python -c "import pathlib; pathlib.Path('src', 'b.py').write_text('')"
python - <<'E'⏎p = "a.py"⏎s = open(p).read()⏎with open(p, "w") as f:⏎    f.write(s)⏎E
python <<E⏎from pathlib import Path⏎p = Path("src") / "app.js"⏎p.open("w")⏎E
python <<E⏎for p in Path("src").rglob("*.js"):⏎    p.write_text("")⏎E
echo "open('a.py', 'w')" | python
f=a.py; python -c "open('$f', 'w')"
node -e "require('fs').writeFileSync('src/app.js', '')"
node <<'E'⏎const file = path.join("src", "app.js")⏎fs.appendFileSync(file, "")⏎E
ruby -e 'File.write("a.rb", "")'
ruby -e 'File.open("a.rb", "w") { |f| f << 1 }'
php -r 'file_put_contents("a.php", "");'
perl -e 'open(my $f, ">", "a.py")'
cd src && echo x > ../a.py
cd /tmp && echo x > ROOT/a.py
cd /tmp; cd ROOT/src; echo x > b.py
cd /tmp; cd -; echo x > a.py
(cd /tmp; ls); echo x > a.py
(cd /tmp && echo x) > a.py
pushd /tmp; popd; echo x > a.py
echo x > "$PWD/a.py"
echo x > $(pwd)/a.py
echo x > "src/$name.js"
export F=a.py; echo x > "${F}"
for f in /tmp/b.py a.py; do sed -i s/1/2/ "$f"; done
if true; then echo x > a.py; fi
true || ! echo x > a.py
x=$(sed -i s/1/2/ a.py)
ls # first⏎sed -i s/1/2/ \⏎  a.py
sudo -u me env A=1 timeout -s KILL 5 nice -n 1 sed -i s/1/2/ a.py
LC_ALL=C command sed -i s/1/2/ a.py
sh -c 'echo x > a.py'
bash -lc "cd src && sh -c \"echo x > b.py\""
bash -euo pipefail <<E⏎echo x > a.py⏎E
eval 'echo x > a.py'
find . -name '*.py' -exec sed -i s/1/2/ {} +
find src -type f | sort | xargs -I{} sed -i s/1/2/ {}
grep -rl x src | xargs sed -i s/x/y/
sed -i s/x/y/ $(git grep -l x)
echo x > build/tracked.py
x=$(( (a+(b*(c+(d)))) )); echo x > a.py
> a.json
case $(cat <<E⏎x⏎E) in x|y) echo `echo x > a.py`;; esac
""".strip().splitlines()


@pytest.fixture
def root(project):
    for name in ("a.py", "src/app.js", "README.md", "package.json", "requirements.txt", "build/tracked.py"):
        project[name] = b""
    project[".gitignore"] = b"generated/\n"
    project.git("init")
    project.git("add", ".")
    return project.root


def ask(root, tool, arguments, event="PreToolUse", **more):
    payload = {"hook_event_name": event, "cwd": str(root), "tool_name": tool, "tool_input": arguments, **more}
    reply = answer(parse(json.dumps(payload).encode()), str(root))
    return reply and json.loads(reply)


def shell(root, command):
    return ask(root, "Bash", {"command": command.replace("⏎", "\n").replace("ROOT", shlex.quote(str(root)))})


def reason(reply):
    return reply["hookSpecificOutput"]["permissionDecisionReason"]


def test_no_ordinary_command_is_denied(root):
    assert len(set(ORDINARY)) >= 100
    assert [command for command in ORDINARY if shell(root, command) is not None] == []


def test_the_plain_ways_of_writing_source_are_denied(root):
    assert [command for command in WRITES if shell(root, command) is None] == []


def test_nothing_is_denied_past_a_syntax_error(root):
    errors = ["'", '"', "$(", "${", "`", ")", "a |", "a >", "a (b)", "(a) b", "if a; fi", "{ a", "for a (; do b; done"]
    assert [error for error in errors if shell(root, f"{error}; echo x > a.py")] == []
    assert shell(root, "echo x > a.py⏎'")


def test_a_denial_names_the_file_the_means_and_the_typed_tools(root):
    said = reason(shell(root, "cd src && sed -i s/1/2/ app.js"))
    assert "write src/app.js with sed -i" in said
    assert "edit_boundary_condition" in said


def test_the_guard_needs_no_repository(project):
    assert shell(project.root, "echo x > a.py")
    assert shell(project.root, "echo x > dist/a.js") is None


def test_edit_tools_are_denied_inside_the_root_only(root):
    (root.parent / "link").symlink_to(root)
    (root / "away").symlink_to(root.parent / "home")
    for path in (root / "a.py", "notes.txt", root.parent / "link/new/b.py"):
        assert "Write may not change" in reason(ask(root, "Write", {"file_path": str(path)}))
    for path in (root.parent / "plan.md", "../plan.md", f"{root}-2/a.py", "away/a.py"):
        assert ask(root, "Write", {"file_path": str(path)}) is None


def test_a_folder_with_its_own_journal_is_left_alone(project):
    project["inner/a.py"] = b""
    with Workspace(project.root / "inner") as inner:
        inner.write("b.py", content="")
    assert ask(project.root, "Write", {"file_path": "inner/a.py"}) is None
    assert shell(project.root, "echo x > inner/a.py") is None


def test_a_patch_is_denied_if_any_of_its_files_is_inside(root):
    patch = "*** Begin Patch\n*** Add File: /tmp/x\n+x\n*** Delete File: a.py\n*** End Patch"
    assert "a.py" in reason(ask(root, "apply_patch", {"command": patch}, turn_id="t"))


def test_finished_calls_and_bets_own_tools_get_no_answer(root):
    assert ask(root, "Write", {"file_path": "a.py"}, "PostToolUse") is None
    assert ask(root, "mcp__bet__edit_cosmetic", {"target_file": "a.py"}) is None


def test_each_client_is_denied_in_its_own_form(root):
    edit = {"file_path": "a.py"}
    for sign in ({}, {"turn_id": "t"}, {"timestamp": "now"}):
        (verdict,) = ask(root, "Write", edit, **sign).values()
        assert (verdict["hookEventName"], verdict["permissionDecision"]) == ("PreToolUse", "deny")
    said = verdict["permissionDecisionReason"]
    assert ask(root, "Write", edit, "BeforeTool") == {"decision": "deny", "reason": said}
    assert ask(root, "Write", edit, "tool.execute.before") == {"decision": "deny", "reason": said}
    assert ask(root, "Write", edit, "preToolUse") == {"permission": "deny", "user_message": said, "agent_message": said}


def test_a_shell_tools_own_folder_and_word_list_are_followed(root):
    assert ask(root, "run_shell_command", {"command": "echo > a.py", "dir_path": ".."}, "BeforeTool") is None
    assert "src/b.py" in reason(ask(root, "shell", {"command": ["bash", "-lc", "echo > b.py"], "workdir": "src"}))


@pytest.mark.parametrize(
    "command",
    [
        "$(" * 5000 + ")" * 5000,
        "a |" * 5000 + "a",
        f"cat <<{'E' * 5000}\n",
        "x='eval $x'; eval $x",
        "a=a;" + "a=$a$a;" * 99,
    ],
    ids=["nested", "piped", "heredoc", "endless", "doubling"],
)
def test_a_command_past_the_limits_passes(project, command):
    assert shell(project.root, command) is None


def test_no_command_makes_the_guard_fail(root):
    words = sorted({word for command in ORDINARY + WRITES for word in command.split()} | {"\0", "é", "''", "\ud800"})

    @settings(max_examples=300)
    @given(st.sampled_from(WRITES), st.integers(0, 60), st.lists(st.sampled_from(words), max_size=4))
    def check(command, at, extra):
        reply = shell(root, command[:at] + " ".join(extra) + command[at + 1 :])
        assert reply is None or reply["hookSpecificOutput"]["permissionDecision"] == "deny"

    check()
