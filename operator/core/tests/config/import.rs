//! `heddle import`.

use heddle_core::hadoop::configure::Role;
use heddle_core::hadoop::executor_cfg;
use heddle_core::hadoop::nodemanager::*;
use heddle_core::hadoop::resourcemanager::PROFILES_ENABLED;
use heddle_core::hadoop::settings::PROFILES;
use heddle_core::import::{Imported, Options, import};
use serde_json::{Value, json};

use crate::fixtures::*;

const TYPES: &str = "yarn.resource-types";
const ALLOWED_GPUS: &str = "yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices";

fn imported(site: &Files) -> Imported {
    import(site, &Options::default()).unwrap()
}

fn warnings(imported: &Imported) -> String {
    Vec::from_iter(imported.warnings.iter().map(ToString::to_string)).join("\n")
}

/// The discovery settings by resource name.
fn discovery(imported: &Imported) -> Value {
    imported.plugins.values().map(|spec| (spec.resource_name.clone(), json!(spec.discovery))).collect()
}

#[test]
fn native_plugins_keep_their_allow_lists() {
    let site = Files::yarn_site(&[
        (TYPES, "yarn.io/gpu,yarn.io/fpga"),
        (EXECUTOR, Executor::Stock.class()),
        (NATIVE_PLUGINS, "yarn.io/gpu,yarn.io/fpga"),
        (ALLOWED_GPUS, "0:1, 1:2, 2:3"),
        ("yarn.nodemanager.resource-plugins.gpu.docker-plugin", "nvidia-docker-v2"),
        ("yarn.nodemanager.resource-plugins.fpga.available-devices", "acl0/243:0,acl1/243:1"),
        ("yarn.nodemanager.resource-plugins.fpga.allowed-fpga-devices", "1"),
    ]);
    let imported =
        imported(&site.text(executor_cfg::FILE, "[gpu]\nmodule.enabled=true\ngpu.allowed-device-minor-numbers=0,1,2"));
    let gpus = json!({"nvidia": {}, "select": {"attributes": {"minor": "1|2"}}});
    let expected = json!({GPU: gpus, NATIVE_FPGA: {"files": {"paths": ["/dev/char/243:1"]}}});
    assert_eq!(discovery(&imported), expected);
    assert_eq!(
        warnings(&imported),
        "yarn.io/fpga cannot be isolated: [fpga] module.enabled is not true in container-executor.cfg"
    );
    assert_has(imported.left_out.join("\n"), "gpu.docker-plugin, which only YARN's own plugin reads");
}

#[test]
fn unreadable_allow_list_never_becomes_every_device() {
    let imported = imported(&Files::yarn_site(&[(TYPES, GPU), (NATIVE_PLUGINS, GPU), (ALLOWED_GPUS, "0:0;1:x")]));
    assert_eq!(discovery(&imported), json!({}));
    assert_has(imported.left_out.join("\n"), "allowed-gpu-devices is malformed");
}

#[test]
fn vendors_class_moves_to_the_yarn_adapter_once_its_resource_is_certain() {
    let site =
        |types| Files::yarn_site(&[(TYPES, types), (FRAMEWORK_ENABLED, "true"), (DEVICE_CLASSES, "com.example.Disks")]);
    let sole = imported(&site(DISK));
    assert_eq!(discovery(&sole)[DISK]["yarn"]["class"], "com.example.Disks");
    let manifests: String = sole.manifests().iter().map(Value::to_string).collect();
    assert_eq!(site(DISK).configured(&catalog(&manifests), Role::NodeManager).get(DEVICE_CLASSES), "");

    let unclear = imported(&site("a,b"));
    assert_eq!(discovery(&unclear), json!({}));
    assert_has(unclear.left_out.join("\n"), "--class com.example.Disks=RESOURCE");
    let told = Options { class_resources: [("com.example.Disks".into(), "b".into())].into(), ..Options::default() };
    assert_eq!(discovery(&import(&site("a,b"), &told).unwrap())["b"]["yarn"]["class"], "com.example.Disks");
}

#[test]
fn counted_type_keeps_its_count_and_a_measured_one_stays_with_the_site() {
    let site = Files::yarn_site(&[(TYPES, "shadowed")])
        .xml("resource-types.xml", &[(TYPES, "licence,bandwidth"), ("yarn.resource-types.bandwidth.units", "M")])
        .xml("node-resources.xml", &[("yarn.nodemanager.resource-type.licence", "5")]);
    let imported = imported(&site);
    assert_eq!(discovery(&imported), json!({"licence": {"simulated": {"count": 5}}}));
    assert_has(warnings(&imported), "licence is counted but not isolated");
    assert_has(warnings(&imported), "YARN does not know shadowed");
    assert_has(imported.left_out.join("\n"), "bandwidth, which is not counted in devices");
}

#[test]
fn a_type_whose_name_clashes_is_reported_and_displaces_no_other() {
    let imported = imported(&Files::yarn_site(&[(TYPES, "A,A-2,a")]));
    assert_eq!(Vec::from_iter(imported.plugins.values().map(|spec| &spec.resource_name)), ["A", "A-2"]);
    assert_has(imported.left_out.join("\n"), "a is too like A");
}

#[test]
fn allowed_boards_are_found_under_both_kinds_of_name() {
    let imported = imported(&Files::yarn_site(&[
        (TYPES, "yarn.io/fpga"),
        ("yarn.nodemanager.resource-plugins", "yarn.io/fpga"),
        ("yarn.nodemanager.resource-plugins.fpga.allowed-fpga-devices", "1"),
    ]));
    assert_has(discovery(&imported).to_string(), r#"["/dev/acl1","/dev/acl*[!0-9]1"]"#);
}

#[test]
fn illegal_unit_is_named_as_the_reason_that_a_type_is_left_out() {
    let left_out = |key: &str, value: &str| {
        let imported = imported(&Files::yarn_site(&[(TYPES, "disk"), (key, value)]));
        assert_eq!(discovery(&imported), json!({}));
        imported.left_out.join("\n")
    };
    let (units, count) = ("yarn.resource-types.disk.units", "yarn.nodemanager.resource-type.disk");
    assert_has(left_out(units, "GB"), &format!("disk, because {units} has the illegal unit \"GB\" (YARN knows p, n,"));
    assert_has(left_out(count, "2gi"), &format!("disk, because {count} has the illegal unit \"gi\""));
    for (key, value) in [(units, "Gi"), (count, "2Gi"), (count, "${disks}")] {
        assert_has(left_out(key, value), "disk, which is not counted in devices");
    }
    let gpu = imported(&Files::yarn_site(&[(TYPES, GPU), ("yarn.resource-types.yarn.io/gpu.units", "G")]));
    assert_has(gpu.left_out.join("\n"), "has the illegal unit \"G\" (YARN allows this type none)");
}

#[test]
fn profiles_keep_the_meaning_that_yarn_gave_them() {
    let profiles = json!({
        "default": {"memory-mb": 2048, "vcores": 2},
        "misread": {"memory-mb": "2Gi", "vcores": "1", GPU: 1},
        "odd name": {"memory-mb": 1, "vcores": 1},
    });
    let imported =
        imported(&Files::yarn_site(&[(TYPES, GPU), (PROFILES_ENABLED, "true")]).text(PROFILES, profiles.to_string()));
    let expected = json!({"default": {"memory": "2Gi", "vcores": 2}, "misread": {"memory": "2Mi", "vcores": 1, "resources": {GPU: 1}}});
    assert_eq!(json!(imported.policies["imported-profiles"].profiles), expected);
    assert_has(warnings(&imported), "profile misread: YARN drops the unit, and reads \"2Gi\" as 2 MB");
    assert_has(imported.left_out.join("\n"), "profile odd name, which stays in resource-profiles.json");
}

#[test]
fn no_secret_reaches_the_output_or_the_messages() {
    let site = Files::yarn_site(&[
        (TYPES, GPU),
        (NATIVE_PLUGINS, GPU),
        ("hadoop.zk.auth", "digest:rm:hunter2"),
        (
            "yarn.nodemanager.resource-plugins.gpu.docker-plugin.nvidia-docker-v1.endpoint",
            "http://rm:hunter2@localhost",
        ),
    ]);
    let everything = format!("{:?}", imported(&site));
    assert!(everything.contains("counted but not isolated") && !everything.contains("hunter2"), "{everything}");
}

#[test]
fn mistyped_selector_is_an_error_and_not_an_import_without_devices() {
    let site = Files::yarn_site(&[(TYPES, NATIVE_GPU)]);
    for (label, value, named) in [("a b", "c", "\"a b\""), ("a", "b c", "\"b c\"")] {
        let options = Options { node_selector: [(label.into(), value.into())].into(), ..Options::default() };
        assert_has(import(&site, &options).unwrap_err().to_string(), &format!("--node-selector: {named}"));
    }
}

#[test]
fn broken_profile_file_is_named_even_where_it_is_the_only_file() {
    let site = Files::default().text(PROFILES, r#"{"small": {"vcores": 1}}"#);
    assert_has(imported(&site).left_out.join("\n"), "needs both memory-mb and vcores");
}

#[test]
fn directory_that_is_not_hadoops_is_an_error() {
    assert_has(import(&Files::default(), &Options::default()).unwrap_err().to_string(), "has none of Hadoop's files");
}
