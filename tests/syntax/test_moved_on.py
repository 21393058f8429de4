"""An undo in each language that has a grammar, after a formatter, a rename or a moved definition."""

import re
from typing import NamedTuple

import pytest

from betools.journal.syntax import same_code
from betools.journal.syntax.languages import LANGUAGES, language_of
from support import refused


class Sample(NamedTuple):
    """A file before and after its usual formatter.

    `«a¦b»` is `a` before the agent's edit and `b` after it. `§` stands before and after the definition that can move.
    """

    untidy: str
    tidy: str


def versions(template):
    return [re.sub(r"«(.*?)¦(.*?)»", side, template.replace("§", ""), flags=re.DOTALL) for side in (r"\1", r"\2")]


SCRIPT = Sample(
    "function total(items){\n    «let sum=0¦let sum=1»\n«¦    log('adding',{'count':items.length})\n»"
    "    return items.map(item=>«item.price¦item.cost»*sum)\n}\n\nfunction other(){return 'a'}\n",
    '§function total(items) {\n  «let sum = 0¦let sum = 1»;\n«¦  log("adding", { count: items.length });\n»'
    "  return items.map(\n    (item) => «item.price¦item.cost» * sum,\n  );\n}\n\n§"
    'function other() {\n  return "a";\n}\n\nfunction last() {}\n',
)
SCRIPT = SCRIPT._replace(untidy=SCRIPT.untidy + "\nfunction last(){}\n")
C = Sample(
    'int total(int *items,int n)\n{\n    int sum=«0¦1»;\n«¦    log_it("adding",n);\n'
    "»    while(n--) sum+=«items[n]¦*items»;\n"
    "    return sum;\n}\n\nint other(void){return 1;}\n\nint last(void){return 2;}\n",
    '§int total(int *items, int n) {\n  int sum = «0¦1»;\n«¦  log_it("adding", n);\n»  while (n--)\n'
    "    sum += «items[n]¦*items»;\n  return sum;\n}\n\n§int other(void) { return 1; }\n\n"
    "int last(void) { return 2; }\n",
)
JSON = Sample(
    '{"name":"a","size":«1¦2»,"tags":["b"«¦,"c"»],«"old":true,¦»\n"last":{"d":null«¦,"e":1»}}\n',
    '{\n  "name": "a",\n  "size": «1¦2»,\n  "tags": ["b"«¦, "c"»],\n«  "old": true,\n¦»  "last": {\n'
    '    "d": null«¦,\n    "e": 1»\n  }\n}\n',
)
CODE = {
    "a.py": Sample(
        "def total(items):\n  sum=«0¦1»\n«¦  log('adding',(items))\n»  for item in items: sum+=«item.price¦item.cost»\n"
        "  return (sum)\ndef other(): return 'a'\ndef last(): pass\n",
        '§def total(items):\n    sum = «0¦1»\n«¦    log("adding", (items))\n»    for item in items:\n'
        '        sum += «item.price¦item.cost»\n    return sum\n\n\n§def other():\n    return "a"\n\n\n'
        "def last():\n    pass\n",
    ),
    "a.js": SCRIPT,
    "a.ts": Sample(
        "type A={a:«string¦number»,b?:1}\n" + SCRIPT.untidy, "type A = { a: «string¦number»; b?: 1 };\n\n" + SCRIPT.tidy
    ),
    "a.tsx": Sample(
        "const A=()=><p id='a'>Hello <b>«you¦all»</b></p>\n" + SCRIPT.untidy,
        'const A = () => (\n  <p id="a">\n    Hello <b>«you¦all»</b>\n  </p>\n);\n\n' + SCRIPT.tidy,
    ),
    "a.go": Sample(
        'package a\nfunc total(items []int) int {\n  sum:=«0¦1»;\n«¦  log("adding",items)\n»'
        "  if (len(items)>«0¦1») { sum+=items[0] }\n  return sum\n}\nfunc other() {}\nfunc last() {}\n",
        'package a\n\n§func total(items []int) int {\n\tsum := «0¦1»\n«¦\tlog("adding", items)\n»'
        "\tif len(items) > «0¦1» {\n\t\tsum += items[0]\n\t}\n\treturn sum\n}\n\n§func other() {}\n\nfunc last() {}\n",
    ),
    "a.rs": Sample(
        'fn total(items:&[u8])->u8{\n  let sum=«0¦1»;\n«¦  println!("adding {}",items.len());\n»'
        "  match items { []=>{ sum } _=>return «items[0]¦items[1]» }\n}\nfn other(){}\nfn last(){}\n",
        '§fn total(items: &[u8]) -> u8 {\n    let sum = «0¦1»;\n«¦    println!("adding {}", items.len());\n»'
        "    match items {\n        [] => sum,\n        _ => return «items[0]¦items[1]»,\n    }\n}\n\n§"
        "fn other() {}\n\nfn last() {}\n",
    ),
    "A.java": Sample(
        'class A{\n    int total(int[] items){\n        int sum=«0¦1»;\n«¦        log("adding",items);\n»'
        "        return sum+items[«0¦1»];\n    }\n    void other(){}\n    void last(){}\n}\n",
        'class A {\n§  int total(int[] items) {\n    int sum = «0¦1»;\n«¦    log("adding", items);\n»'
        "    return sum\n        + items[«0¦1»];\n  }\n\n§  void other() {}\n\n  void last() {}\n}\n",
    ),
    "a.kt": Sample(
        'fun total(items:List<Int>):Int{\n  val sum=«0¦1»;\n«¦  log("adding",items)\n»'
        "  return add(sum,items[«0¦1»])\n}\nfun other(){}\nfun last(){}\n",
        '§fun total(items: List<Int>): Int {\n    val sum = «0¦1»\n«¦    log("adding", items)\n»'
        "    return add(\n        sum,\n        items[«0¦1»],\n    )\n}\n\n§fun other() {}\n\nfun last() {}\n",
    ),
    "a.c": C,
    "a.cpp": Sample("auto a=std::vector<int>{«1¦2»};\n" + C.untidy, "auto a = std::vector<int>{«1¦2»};\n\n" + C.tidy),
    "A.cs": Sample(
        'class A{\n  int Total(int[] items){\n    var sum=«0¦1»;\n«¦    Log("adding",items);\n»'
        "    return sum+items[«0¦1»];\n  }\n  void other(){}\n  void last(){}\n}\n",
        "class A\n{\n§    int Total(int[] items)\n    {\n        var sum = «0¦1»;\n"
        '«¦        Log("adding", items);\n»        return sum + items[«0¦1»];\n    }\n\n§'
        "    void other() { }\n\n    void last() { }\n}\n",
    ),
    "a.rb": Sample(
        'def total(items)\n    sum=«0¦1»\n«¦    log("adding",items)\n»    items.map{|item|«item.price¦item.cost»*sum}\n'
        "end\ndef other; 1; end\ndef last; 2; end\n",
        "§def total(items)\n  sum = «0¦1»\n«¦  log('adding', items)\n"
        "»  items.map { |item| «item.price¦item.cost» * sum }\n"
        "end\n\n§def other\n  1\nend\n\ndef last\n  2\nend\n",
    ),
    "a.php": Sample(
        '<?php\nfunction total($items){\n  $sum=«0¦1»;\n«¦  note("adding",$items);\n»  return $sum+$items[«0¦1»];\n}\n'
        "function other(){}\nfunction last(){}\n",
        "<?php\n\n§function total($items)\n{\n    $sum = «0¦1»;\n«¦    note('adding', $items);\n»"
        "    return $sum + $items[«0¦1»];\n}\n\n§function other()\n{\n}\n\nfunction last()\n{\n}\n",
    ),
    "a.sh": Sample(
        'total()\n{\n  sum=«0¦1»;\n«¦  echo adding  > log\n»  if [ -n "$1" ]\n  then echo "$sum" «a¦b»|sort\n  fi\n}\n'
        "other() { :; }\nlast() { :; }\n",
        '§total() {\n\tsum=«0¦1»\n«¦\techo adding >log\n»\tif [ -n "$1" ]; then\n'
        '\t\techo "$sum" «a¦b» | sort\n\tfi\n}\n\n§'
        "other() { :; }\n\nlast() { :; }\n",
    ),
}
DATA = {
    "a.css": Sample(
        "a>b,c{color:«#FFF¦#EEE»;«¦margin:.5em;»content:'d'}\n«e{top:0}\n¦»f{top:1px}\n",
        'a > b,\nc {\n  color: «#fff¦#eee»;\n«¦  margin: 0.5em;\n»  content: "d";\n}\n«e {\n  top: 0;\n}\n¦»'
        "f {\n  top: 1px;\n}\n",
    ),
    "a.json": JSON,
    "a.jsonc": Sample("//Settings\n" + JSON.untidy, "// Settings\n" + JSON.tidy),
    "a.yaml": Sample(
        "jobs:\n    test:\n        os:   '«a¦b»'\n«        env:\n            A: 1\n¦»        steps:\n        - one\n"
        "«¦        - two\n»        run: |\n            make «all¦test»\n",
        'jobs:\n  test:\n    os: "«a¦b»"\n«    env:\n      A: 1\n¦»    steps:\n      - one\n«¦      - two\n»'
        "    run: |\n      make «all¦test»\n",
    ),
    "a.toml": Sample(
        '[a]\n  size=«1¦2»\n«¦  new=true\n»  tags=["b"«¦,"c"»]\n«[d]\ne=1\n¦»[f]\ng={h=1}\n',
        '[a]\nsize = «1¦2»\n«¦new = true\n»tags = [\n  "b",\n«¦  "c",\n»]\n«[d]\ne = 1\n¦»[f]\ng = { h = 1 }\n',
    ),
}
SAMPLES = CODE | DATA


def move_on(project, ws, name, old, made, now):
    project[name] = old.encode()
    ws.write(name, content=made)
    project[name] = now.encode()


def test_there_is_a_sample_for_each_grammar():
    assert {language_of(name, "").name for name in SAMPLES} == {row.name for row in LANGUAGES if row.grammar}


@pytest.mark.parametrize("name", SAMPLES)
def test_an_undo_sees_through_a_formatter(project, ws, name):
    (old, made), (expected, now) = map(versions, SAMPLES[name])
    move_on(project, ws, name, old, made, now)
    assert ws.rollback(session="agent").adapted == (name,)
    result = project[name].decode()
    assert same_code(name, expected, result, ignore_docstrings=False)
    assert set(result.splitlines()) & set(now.splitlines()) - set(old.splitlines())  # the rest keeps its new layout
    ws.redo()
    assert project[name] == now.encode()


@pytest.mark.parametrize("name", SAMPLES)
def test_an_edit_that_came_with_the_formatter_is_still_a_conflict(project, ws, name):
    now = versions(re.sub(r"(1|2|b|#eee)»", "777»", SAMPLES[name].tidy, count=1))[1]
    move_on(project, ws, name, *versions(SAMPLES[name].untidy), now)
    with refused("conflict"):
        ws.rollback(session="agent")
    assert project[name] == now.encode()


@pytest.mark.parametrize("name", CODE)
def test_an_undo_carries_a_rename(project, ws, name):
    old, made = versions(CODE[name].tidy)
    expected, now = (re.sub(r"\bsum\b", "amount", text) for text in (old, made))
    move_on(project, ws, name, old, made, now)
    ws.rollback(session="agent")
    assert project[name].decode() == expected


@pytest.mark.parametrize("name", CODE)
def test_an_undo_finds_a_moved_definition(project, ws, name):
    head, moving, rest = CODE[name].tidy.split("§")
    cut = rest.rindex("\n", 0, rest.index("last")) + 1
    expected, now = versions(head + rest[:cut] + moving + rest[cut:])
    move_on(project, ws, name, *versions(CODE[name].tidy), now)
    ws.rollback(session="agent")
    assert project[name].decode() == expected
