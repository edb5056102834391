//! What the suite consists of, and what each test needs of a device.

use crate::bench::Bench;
use crate::check::Result;
use crate::cl::Version;
use crate::feature::advertised;
use farm_model::DeviceInfo;
use std::rc::Rc;

/// A test as it is listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestInfo {
    pub group: &'static str,
    pub name: String,
    /// The extensions and features for which this test is evidence, on a device that advertises
    /// them; spelled as in [`DeviceInfo`].
    pub claims: Vec<&'static str>,
    /// A timing test, which needs the hardware to itself.
    pub exclusive: bool,
}

impl TestInfo {
    /// `group@name`.
    pub fn full_name(&self) -> String {
        format!("{}@{}", self.group, self.name)
    }
}

/// Lists every test, without loading OpenCL.
pub fn catalogue() -> Vec<TestInfo> {
    all().into_iter().map(|test| test.info).collect()
}

pub(crate) fn all() -> Vec<Test> {
    let grouped = crate::groups::all().into_iter().flat_map(|(group, tests)| {
        tests.into_iter().map(move |test| Test { info: TestInfo { group, ..test.info }, ..test })
    });
    grouped.collect()
}

/// Lists functions as tests of the same name: `tests![plain, optional.claims(&["cl_khr_fp16"])]`.
/// A test that only gives another function its arguments is `name => |t| other(t, 3)`.
macro_rules! tests {
    (@body $function:ident) => { $function };
    (@body $name:ident $closure:expr) => { $closure };
    ($($name:ident $(.$option:ident($($value:expr),*))* $(=> $closure:expr)?),* $(,)?) => {
        vec![$(
            Test::new(stringify!($name), tests!(@body $name $($closure)?))$(.$option($($value),*))*
        ),*]
    };
}

type Body = dyn Fn(&Bench) -> Result;

#[derive(Clone)]
pub(crate) struct Test {
    pub info: TestInfo,
    pub body: Rc<Body>,
    /// The device must advertise a name from each of these lists.
    needs: Vec<Vec<&'static str>>,
    since: Version,
}

impl Test {
    pub fn new(name: impl Into<String>, body: impl Fn(&Bench) -> Result + 'static) -> Self {
        let info = TestInfo { group: "", name: name.into(), claims: Vec::new(), exclusive: false };
        Self { info, body: Rc::new(body), needs: Vec::new(), since: (1, 2) }
    }

    /// The test is about this capability, and runs where it is advertised under any of its names.
    pub fn claims(mut self, names: &[&'static str]) -> Self {
        self.info.claims.extend(names);
        self.needs(names)
    }

    /// The test uses this capability, but its failure says nothing about it.
    pub fn needs(mut self, names: &[&'static str]) -> Self {
        self.needs.push(names.to_vec());
        self
    }

    pub fn since(self, major: u32, minor: u32) -> Self {
        Self { since: (major, minor), ..self }
    }

    pub fn exclusive(mut self) -> Self {
        self.info.exclusive = true;
        self
    }

    /// Skips, with the reason, unless the device has all that the test needs.
    pub fn applies(&self, info: &DeviceInfo, version: Version) -> Result {
        for names in &self.needs {
            let present = names.iter().any(|name| advertised(info, name));
            require!(present, "the device does not advertise {}", names.join(" or "));
        }
        require!(version >= self.since, "needs OpenCL {}.{}", self.since.0, self.since.1);
        Ok(())
    }
}
