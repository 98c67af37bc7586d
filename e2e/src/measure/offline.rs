//! `heddle render`, `configure` and `import`, from the start of the process to its end.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::timing::time_each;
use super::{Benchmark, Row, percentile};
use crate::children::output;
use crate::isolation::Inside;
use crate::sandbox::hadoop_xml;

pub const BENCHMARKS: &[Benchmark] = &[Benchmark::new("offline", offline_commands)];

const COMMANDS: [(&str, &str); 5] = [
    ("render", "render -f manifests.yaml --out fragments"),
    ("configure --role rm", "configure --role rm --from fragments --site site --out rm"),
    ("configure --role nm", "configure --role nm --from fragments --site site --out nm"),
    ("configure --role client", "configure --role client --from fragments --site site --out client"),
    ("import", "import site"),
];

/// The median of 21 runs on a usual site, and on one ten times its size.
fn offline_commands() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (size, scale) in [("usual input", 1), ("ten times that", 10)] {
        let directory = tempfile::tempdir()?;
        write_input(directory.path(), scale)?;
        for (name, arguments) in COMMANDS {
            let median = median(directory.path(), arguments)?;
            rows.push(Row::time(&format!("{name}: {size}"), median).at_most(Duration::from_millis(20) * scale));
        }
    }
    Ok(rows)
}

fn median(directory: &Path, arguments: &str) -> Result<Duration> {
    let tools = &Inside::get()?.tools;
    let mut heddle = Command::new(&tools.heddle);
    heddle.args(arguments.split(' ')).current_dir(directory).env("HEDDLE_JAR", &tools.jar);
    Ok(percentile(&time_each(21, |_| output(&mut heddle))?, 50))
}

/// For each step of `scale`: 4 DevicePlugins, 4 policies of 10 profiles, 300 settings, 20 queues and 30 other files.
fn write_input(directory: &Path, scale: u32) -> Result<()> {
    let mut manifests = String::new();
    for n in 0..4 * scale {
        let head =
            |kind| format!("---\napiVersion: heddle.dev/v1alpha1\nkind: {kind}\nmetadata:\n  name: o{n}\nspec:\n");
        manifests += &head("DevicePlugin");
        manifests += &format!("  resourceName: example.com/r{n}\n  nodeSelector: {{pool: p{n}}}\n");
        manifests +=
            &format!("  discovery:\n    files: {{paths: ['/dev/r{n}-*']}}\n{}  profiles:\n", head("PlacementPolicy"));
        manifests.extend(
            (1..=10)
                .map(|i| format!("    p{n}-{i}: {{memory: {i}Gi, vcores: 2, resources: {{example.com/r{n}: 1}}}}\n")),
        );
    }
    fs::write(directory.join("manifests.yaml"), manifests)?;

    let site = directory.join("site");
    fs::create_dir(&site)?;
    let xml = |name, settings: Vec<(String, &str)>| {
        fs::write(site.join(name), hadoop_xml(settings.iter().map(|(key, value)| (key.as_str(), *value))))
    };
    let own = (0..300 * scale).map(|n| (format!("yarn.site.setting-{n}"), "${hadoop.tmp.dir}/a/value/of/usual/length"));
    let profiles = ("yarn.resourcemanager.resource-profiles.enabled".into(), "true");
    xml("yarn-site.xml", own.chain([profiles, ("yarn.resource-types".into(), "yarn.io/gpu")]).collect())?;
    let queue = |n| {
        [("capacity", "1"), ("maximum-allocation", "memory-mb=8192,vcores=4")]
            .map(|(key, value)| (format!("yarn.scheduler.capacity.root.q{n}.{key}"), value))
    };
    xml("capacity-scheduler.xml", (0..20 * scale).flat_map(queue).collect())?;
    let sizes =
        (0..10 * scale).map(|n| (format!("own-{n}"), json!({"memory-mb": 1024, "vcores": 1, "yarn.io/gpu": 1})));
    fs::write(site.join("resource-profiles.json"), serde_json::Value::from_iter(sizes).to_string())?;
    Ok((0..30 * scale).try_for_each(|n| fs::write(site.join(format!("other-{n}")), [b'#'; 4096]))?)
}
