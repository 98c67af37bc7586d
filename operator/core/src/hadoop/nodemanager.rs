//! Adds Heddle to a NodeManager's configuration, in the way that suits how it launches containers.

use std::collections::BTreeSet;

use super::SiteError;
use super::configure::Options;
use super::settings::{MANAGED_RESOURCES_KEY, Setting};
use super::site::Site;
use crate::catalog::Catalog;
use crate::near_miss;

pub const EXECUTOR: &str = "yarn.nodemanager.container-executor.class";
pub const NATIVE_PLUGINS: &str = "yarn.nodemanager.resource-plugins";
pub const FRAMEWORK_ENABLED: &str = "yarn.nodemanager.pluggable-device-framework.enabled";
pub const DEVICE_CLASSES: &str = "yarn.nodemanager.pluggable-device-framework.device-classes";
pub const DEVICE_PLUGIN_CLASS: &str = "dev.heddle.yarn.nm.HeddleDevicePlugin";
pub const STATIC_COUNT_PREFIX: &str = "yarn.nodemanager.resource-type.";
pub const RUNTIMES: &str = "yarn.nodemanager.runtime.linux.allowed-runtimes";
pub const STOCK_DEFAULT_EXECUTOR: &str = "org.apache.hadoop.yarn.server.nodemanager.DefaultContainerExecutor";
pub const CGROUPS: &str = "yarn.nodemanager.linux-container-executor.cgroups";
const LISTENERS: &str = "yarn.nodemanager.container-state-transition-listener.classes";

pub const NATIVE_GPU: &str = "yarn.io/gpu";
pub const NATIVE_FPGA: &str = "yarn.io/fpga";
/// The device plugins that come with Hadoop, by simple class name, and the resource that each registers.
const BUNDLED_PLUGINS: [(&str, &str); 2] =
    [("NvidiaGPUPluginForRuntimeV2", "nvidia.com/gpu"), ("NECVEPlugin", "nec.com/ve")];

/// How the NM comes to ask Heddle for devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// Heddle's subclass of DefaultContainerExecutor.
    Default,
    /// Heddle's subclass of LinuxContainerExecutor.
    Linux,
    /// The site's own Linux executor, with Heddle as a plugin of YARN's device framework.
    Stock,
}

impl Executor {
    pub fn class(self) -> &'static str {
        match self {
            Self::Default => "dev.heddle.yarn.nm.HeddleDefaultExecutor",
            Self::Linux => "dev.heddle.yarn.nm.HeddleLinuxExecutor",
            Self::Stock => "org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor",
        }
    }
}

pub fn settings(executor: Executor) -> Vec<Setting> {
    vec![Setting::append(LISTENERS, ["dev.heddle.yarn.nm.ContainerListener"]), Setting::set(EXECUTOR, executor.class())]
}

/// The resource that one of Hadoop's own device plugins registers.
pub fn bundled_resource(class: &str) -> Option<&'static str> {
    BUNDLED_PLUGINS.iter().find(|(name, _)| class.rsplit('.').next() == Some(name)).map(|(_, resource)| *resource)
}

pub(super) fn configure(site: &mut Site<'_>, catalog: &Catalog, options: &Options) -> Result<Executor, SiteError> {
    let executor = match options.executor {
        Some(forced) => forced,
        None => fitting_executor(site)?,
    };
    let managed = managed_resources(site, catalog, &options.resources)?;
    site.apply(Setting::set(MANAGED_RESOURCES_KEY, Vec::from_iter(managed.iter().cloned()).join(",")))?;

    let keeps_own_class = executor == Executor::Stock && own_executor(site).is_some();
    site.apply_all(settings(executor).into_iter().filter(|setting| !(keeps_own_class && setting.key == EXECUTOR)))?;

    // Two allocators would each hand out the same device.
    for resource in site.list(NATIVE_PLUGINS).into_iter().filter(|resource| managed.contains(resource)) {
        site.notes.push(format!("Heddle takes {resource} over from YARN's own plugin, which is turned off"));
    }
    site.apply(Setting::remove(NATIVE_PLUGINS, &managed))?;
    site.apply_all(managed.iter().map(|resource| Setting::set(format!("{STATIC_COUNT_PREFIX}{resource}"), "")))?;

    let was_enabled = site.is_true(FRAMEWORK_ENABLED);
    let mut classes = if was_enabled { site.list(DEVICE_CLASSES) } else { Vec::new() };
    classes.retain(|class| class != DEVICE_PLUGIN_CLASS && !is_taken_over(class, catalog, &managed));
    if executor == Executor::Stock {
        classes.extend(managed.iter().map(|_| DEVICE_PLUGIN_CLASS.to_owned()));
        check_stock(site, options, classes.len(), &managed)?;
    } else if allows_runtime(site, "docker") && executor == Executor::Linux {
        site.notes
            .push("Docker containers get no devices with this executor: only --executor stock serves them".into());
    }
    if allows_runtime(site, "runc") && executor != Executor::Default {
        site.notes.push("YARN passes no devices to containers of the runc runtime".into());
    }
    // The NM does not start if the framework is on and has no class.
    if was_enabled || !classes.is_empty() {
        site.apply(Setting::set(FRAMEWORK_ENABLED, (!classes.is_empty()).to_string()))?;
        site.apply(Setting::set(DEVICE_CLASSES, classes.join(",")))?;
    }
    Ok(executor)
}

fn fitting_executor(site: &mut Site<'_>) -> Result<Executor, SiteError> {
    if let Some(class) = own_executor(site) {
        return Err(SiteError::Unfit(format!(
            "{EXECUTOR} is {class}, which Heddle will not replace unasked: if it extends LinuxContainerExecutor, keep \
             it with --executor stock; to replace it, pass --executor linux or --executor default"
        )));
    }
    let class = site.get(EXECUTOR).unwrap_or_default();
    let reason = if class != Executor::Linux.class() && class != Executor::Stock.class() {
        return Ok(Executor::Default);
    } else if allows_runtime(site, "docker") {
        "the site allows the Docker runtime"
    } else if class == Executor::Stock.class() && site.final_in(EXECUTOR).is_some() {
        "the site's executor is final"
    } else {
        return Ok(Executor::Linux);
    };
    if !has_device_cgroups(site) {
        return Err(SiteError::Unfit(format!(
            "{reason}, so Heddle must work through YARN's device framework, but {NEEDS_CGROUP_V1}; pass --executor \
             stock if the NodeManager will have one, or --executor linux to give devices only outside Docker"
        )));
    }
    site.notes.push(format!("{reason}, so Heddle works through YARN's device framework (--executor stock)"));
    Ok(Executor::Stock)
}

const NEEDS_CGROUP_V1: &str = "that needs a cgroup v1 devices hierarchy, and none is mounted here";

/// An executor class that is neither Hadoop's nor Heddle's.
fn own_executor(site: &Site<'_>) -> Option<String> {
    let known = [STOCK_DEFAULT_EXECUTOR, Executor::Default.class(), Executor::Linux.class(), Executor::Stock.class()];
    site.get(EXECUTOR).filter(|class| !class.is_empty() && !known.contains(&class.as_str()))
}

fn allows_runtime(site: &Site<'_>, runtime: &str) -> bool {
    site.list(RUNTIMES).iter().any(|allowed| allowed.eq_ignore_ascii_case(runtime))
}

pub(super) fn cgroup_root(site: &Site<'_>) -> String {
    site.get(&format!("{CGROUPS}.mount-path")).unwrap_or_else(|| "/sys/fs/cgroup".into())
}

/// The cgroup that YARN puts its containers below, with no slash at either end.
pub fn cgroup_hierarchy(site: &Site<'_>) -> String {
    site.get(&format!("{CGROUPS}.hierarchy")).as_deref().unwrap_or("hadoop-yarn").trim_matches('/').to_owned()
}

fn has_device_cgroups(site: &Site<'_>) -> bool {
    site.is_true(&format!("{CGROUPS}.mount")) || site.host.is_directory(&format!("{}/devices", cgroup_root(site)))
}

fn managed_resources(site: &mut Site<'_>, catalog: &Catalog, chosen: &[String]) -> Result<BTreeSet<String>, SiteError> {
    if let Some(unknown) = chosen.iter().find(|resource| !catalog.resources.contains(*resource)) {
        let hint = near_miss::hint(unknown, catalog.resources.iter().map(String::as_str));
        return Err(SiteError::Unfit(format!("--resource {unknown}: no DevicePlugin declares it{hint}")));
    }
    let mut managed = if chosen.is_empty() { catalog.resources.clone() } else { chosen.iter().cloned().collect() };

    let classes = if site.is_true(FRAMEWORK_ENABLED) { site.list(DEVICE_CLASSES) } else { Vec::new() };
    let native = site.list(NATIVE_PLUGINS).contains(&NATIVE_GPU.into()).then_some(NATIVE_GPU);
    let pluggable = classes.iter().filter_map(|class| bundled_resource(class)).filter(|name| name.ends_with("/gpu"));
    let Some(rival) = native.into_iter().chain(pluggable).find(|name| !managed.contains(*name)) else {
        return Ok(managed);
    };
    for spec in catalog.plugins.values().filter(|spec| spec.discovery.nvidia.is_some()) {
        if managed.remove(&spec.resource_name) {
            site.notes.push(format!(
                "{} is not offered on this node, because YARN's own plugin hands out the same GPUs as {rival}: turn \
                 that plugin off, or give the DevicePlugin its resource name",
                spec.resource_name
            ));
        }
    }
    Ok(managed)
}

fn is_taken_over(class: &str, catalog: &Catalog, managed: &BTreeSet<String>) -> bool {
    let mut plugins = catalog.plugins.values().filter(|spec| managed.contains(&spec.resource_name));
    bundled_resource(class).is_some_and(|resource| managed.contains(resource))
        || plugins.any(|spec| spec.discovery.yarn.as_ref().is_some_and(|yarn| yarn.class == class))
}

fn check_stock(
    site: &mut Site<'_>,
    options: &Options,
    classes: usize,
    managed: &BTreeSet<String>,
) -> Result<(), SiteError> {
    if !has_device_cgroups(site) {
        site.notes.push(format!("the NodeManager will use YARN's device framework, but {NEEDS_CGROUP_V1}"));
    }
    if options.hadoop_version >= (3, 5) || managed.is_empty() {
        return Ok(());
    }
    // Each plugin makes the container's devices cgroup, and `CGroupsHandlerImpl.createCGroup` fails if it exists.
    let limit = "before Hadoop 3.5, YARN's device framework fails every launch on a node with two device plugins";
    let others = classes - managed.len() + site.list(NATIVE_PLUGINS).len();
    if others > 0 {
        let keys = format!("{NATIVE_PLUGINS} or {DEVICE_CLASSES}");
        return Err(SiteError::Unfit(format!("{limit}, and the site has one of its own in {keys}: take it out")));
    } else if managed.len() > 1 {
        let names = Vec::from_iter(managed.iter().cloned()).join(", ");
        let fix = format!("name this node's one resource with --resource ({names}), or pass --hadoop-version 3.5");
        return Err(SiteError::Unfit(format!("{limit}: {fix}")));
    } else if options.resources.is_empty() {
        site.notes
            .push(format!("{limit}: pass --resource, or this command will fail once a second resource is declared"));
    }
    Ok(())
}
