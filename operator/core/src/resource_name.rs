//! The name of a YARN resource type.

use std::str::FromStr;
use std::sync::LazyLock;

use heddle_crds::limits::{MAX_NAME, RESERVED_RESOURCES, RESOURCE_NAME_PATTERN};
use regex::Regex;

static LEGAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(RESOURCE_NAME_PATTERN).expect("the pattern is constant"));

/// A name that every Hadoop daemon accepts in `yarn.resource-types`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceName(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IllegalName {
    #[error("is longer than {MAX_NAME} characters")]
    TooLong,
    #[error("{0} is reserved: YARN defines {reserved} itself", reserved = RESERVED_RESOURCES.join(", "))]
    Reserved(String),
    #[error(
        "{0:?} is not a YARN resource name: use an optional domain and slash, then a letter followed by letters, \
         digits, '.', '_' or '-', such as example.com/fpga"
    )]
    Malformed(String),
}

/// The variable that lists a container's devices of `resource`, such as `HEDDLE_DEVICES_YARN_IO_GPU`.
pub fn devices_variable(resource: &str) -> String {
    let legal = resource.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
    "HEDDLE_DEVICES_".chars().chain(legal).collect()
}

impl FromStr for ResourceName {
    type Err = IllegalName;

    fn from_str(name: &str) -> Result<Self, IllegalName> {
        if name.len() > MAX_NAME {
            Err(IllegalName::TooLong)
        } else if RESERVED_RESOURCES.contains(&name) {
            Err(IllegalName::Reserved(name.into()))
        } else if !LEGAL.is_match(name) {
            Err(IllegalName::Malformed(name.into()))
        } else {
            Ok(Self(name.into()))
        }
    }
}
