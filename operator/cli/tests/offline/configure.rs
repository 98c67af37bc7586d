use std::os::unix::fs::MetadataExt;

use crate::{Desk, PLUGIN};

const CONFIGURE: &str = "heddle configure --role nm --from fragments --site site --jar built.jar";

fn site() -> Desk {
    let desk = Desk::new();
    desk.write("plugin.yaml", PLUGIN).write("built.jar", "classes");
    desk.write("site/yarn-site.xml", "<configuration><include href='secret.xml'/></configuration>");
    desk.write("site/secret.xml", "<configuration><property name='password' value='hunter2'/></configuration>");
    desk.run("heddle render -f plugin.yaml --out fragments").unwrap();
    desk
}

#[test]
fn output_is_the_whole_site_and_a_second_run_leaves_nothing_stale() {
    let desk = site();
    desk.write("site/old.txt", "old").write("site/..data/scripts/rack.sh", "echo /r1");
    desk.run(
        "chmod +x site/..data/scripts/rack.sh; ln -s ..data/scripts site/scripts; ln -s . site/loop; cp -a site before",
    )
    .unwrap();
    desk.run(&format!("{CONFIGURE} --out out; diff -r --no-dereference site before; test -f out/old.txt")).unwrap();
    desk.run(&format!("rm site/old.txt; {CONFIGURE} --out out")).unwrap();
    let listing = "heddle-yarn.jar\nloop\nresource-types.xml\nscripts\nsecret.xml\nyarn-env.sh\nyarn-site.xml\n";
    assert_eq!(desk.run("LC_ALL=C ls out").unwrap(), listing);
    assert_eq!(desk.run("rm -r site; out/scripts/rack.sh; ls -A | grep -c staging || true").unwrap(), "/r1\n0\n");
}

#[test]
fn yarn_command_finds_the_jar_beside_the_sites_own_classpath() {
    let desk = site();
    desk.write("site/yarn-env.sh", "HADOOP_CLASSPATH=/own.jar # and no newline");
    let script = format!("{CONFIGURE} --out out; HADOOP_CONF_DIR=out; . out/yarn-env.sh; printenv HADOOP_CLASSPATH");
    assert_eq!(desk.run(&script).unwrap(), "/own.jar:out/heddle-yarn.jar\n");
    assert_eq!(desk.read("out/heddle-yarn.jar"), "classes");
}

#[test]
fn private_include_makes_the_merged_file_private() {
    let desk = site();
    desk.run(&format!("chmod 600 site/secret.xml; umask 077; {CONFIGURE} --out out")).unwrap();
    let mode = |name| desk.path("out").join(name).metadata().unwrap().mode() & 0o777;
    assert!(desk.read("out/yarn-site.xml").contains("hunter2"));
    assert_eq!(["yarn-site.xml", "secret.xml", "resource-types.xml"].map(mode), [0o600, 0o600, 0o644]);
    assert_eq!(mode(""), desk.path("site").metadata().unwrap().mode() & 0o777);
}

#[test]
fn diff_shows_only_what_changes_and_writes_nothing() {
    let desk = site();
    let diff = desk.run(&format!("{CONFIGURE} --out out --diff")).unwrap();
    assert!(diff.contains("+yarn.resource-types = example.com/disk\n") && !diff.contains("hunter2"), "{diff}");
    assert!(!desk.path("out").exists());
}

#[test]
fn a_site_named_one_level_too_high_is_pointed_out() {
    let configure =
        |site_path| site().run(&format!("heddle configure --role rm --from fragments --diff --site {site_path} 2>&1"));
    assert!(configure(".").unwrap().starts_with("warning: . has no core-site.xml or yarn-site.xml"));
    assert!(!configure("site").unwrap().contains("warning"));
}

#[test]
fn failed_run_leaves_the_last_output_as_it_was() {
    let desk = site();
    desk.run(&format!("{CONFIGURE} --out out; cp -a out before; echo '<a></b>' >site/secret.xml")).unwrap();
    desk.assert_refuses(&format!("{CONFIGURE} --out out"), "secret.xml, line 1");
    desk.run("diff -r out before").unwrap();
}

#[test]
fn directory_with_other_files_is_never_replaced() {
    let desk = site();
    desk.write("mine/notes.txt", "keep");
    desk.assert_refuses(&format!("{CONFIGURE} --out mine"), "did not write and would delete");
    desk.assert_refuses(&format!("{CONFIGURE} --out site"), "must be outside the site's directory");
    desk.assert_refuses(&format!("{CONFIGURE} --out site/below"), "must be outside the site's directory");
    desk.assert_refuses(&format!("{CONFIGURE} --out new/../site/below"), "a directory that does not exist");
    desk.assert_refuses(&format!("{CONFIGURE} --out ."), "must not hold the site's directory");
    assert_eq!(desk.run("ls mine site").unwrap(), "mine:\nnotes.txt\n\nsite:\nsecret.xml\nyarn-site.xml\n");
}

#[test]
fn a_binary_installed_without_the_jar_serves_clients_and_tells_how_to_get_it_for_daemons() {
    let desk = site();
    let configure = "unset HEDDLE_JAR; a/b/bin/heddle configure --from fragments --site site --out out --role";
    desk.run(&format!(r#"mkdir -p a/b/bin; cp "$HEDDLE" a/b/bin; {configure} client"#)).unwrap();
    desk.assert_refuses(&format!("{configure} nm"), r#"run `cp "$(cargo jar)" /"#);
    desk.run(&format!("cp built.jar a/b/bin/heddle-yarn.jar; {configure} nm")).unwrap();
}
