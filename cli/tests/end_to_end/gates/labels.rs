//! Runs say what they are for, and a newer one can take an older one's place.

use crate::lab::{Lab, POCL};
use crate::web::site::Site;
use serde_json::json;

#[test]
fn a_title_tags_and_the_submitter_show_everywhere_as_text() {
    let site = Site::new(Lab::with("a"));
    let (lab, url) = (&site.lab, site.lab.create_token("submitter").reveal());
    let done = lab.farm(&format!(
        "submit --url {url} --suite cts --title <b>Fix·`it` --tag mr=812 --tag x=a=b"
    ));
    let run = done.exported()["run"].clone();
    assert_eq!([&run["title"], &run["submitter"]], ["<b>Fix `it`", "my-submitter"]);
    assert_eq!(run["tags"], json!({"mr": "812", "x": "a=b"}));
    let pages = ["/runs", "/runs/1"].map(|path| site.get(path).into_body());
    for page in pages.into_iter().chain(["index.html", "junit.xml"].map(|name| done.file(name))) {
        assert!(
            page.contains("Fix `it`") && page.contains("812") && page.contains("my-submitter"),
            "{page}"
        );
        assert!(!page.contains("<b>Fix"), "{page}");
    }
    assert!(done.file("summary.md").contains("`` Run 1 (<b>Fix `it`)"));

    lab.farm("submit --suite cts --tag mr=813").exits(0);
    lab.farm("runs").says("my-submitter <b>Fix `it`, mr=812");
    let tagged = lab.json("runs --json --limit 1 --tag mr=812");
    assert_eq!((tagged.as_array().unwrap().len(), &tagged[0]["id"]), (1, &json!(1)));
    assert_eq!(lab.json("runs --json --tag mr=812 --tag x=b"), json!([]));
    lab.farm(&format!("submit --title {}", "x".repeat(1001))).exits(64).says("the limit is 1000");
    lab.farm("submit --supersede=").exits(64).says("empty");
}

#[test]
fn a_run_cancels_those_with_its_key_unless_it_is_refused() {
    let lab = Lab::with("a: await ~/go");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", POCL);
    let first = lab.start("submit --suite cts --supersede mr-1");
    first.says("run 1");
    lab.farm("submit --suite cts --supersede mr-2 --detach").exits(0);
    lab.farm("submit --suite cts --supersede mr-2 --test nothing").exits(3);
    lab.farm("submit --suite cts --supersede mr-1 --detach").exits(0);
    first.end().exits(3).says("run 3 has superseded this one");
    lab.write("go", "");
    lab.farm("watch 2").exits(0);
    lab.farm("watch 3").exits(0);
}
