//! `heddle plan`.

use crate::Desk;

/// Its answer is several times what a pipe holds.
const LARGE: &str = "\
nodes: [{name: n1, memory: 64Gi, vcores: 20000}]
requests: [{application: a, count: 20000, memory: 1Mi, vcores: 1}]
";

#[test]
fn a_reader_that_stops_early_causes_no_error() {
    let desk = Desk::new();
    let script = "heddle plan -f scenario.yaml -o json 2> errors | head -c 1";
    assert_eq!(desk.write("scenario.yaml", LARGE).run(script).unwrap(), "{");
    assert_eq!(desk.read("errors"), "");
}
