//! Writes small SPIR-V kernels on 32-bit unsigned integers, so that the suite needs no assembler.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::*;
use std::collections::HashMap;

type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Copy)]
pub enum Parameter {
    Global,
    Local,
    Uint,
}

/// A module with one kernel, `test`, whose body is being written.
pub struct Module {
    pub code: Builder,
    pub uint: Word,
    size_t: Word,
    parameter_types: HashMap<Word, Word>,
    built_ins: Vec<Word>,
}

impl Module {
    /// Assembles a SPIR-V 1.`minor` module; `body` gets the kernel's arguments.
    pub fn kernel(
        minor: u8,
        address_bits: u32,
        parameters: &[Parameter],
        body: impl FnOnce(&mut Self, &[Word]) -> Result,
    ) -> Vec<u32> {
        let mut code = Builder::new();
        code.set_version(1, minor);
        code.capability(Capability::Addresses);
        code.capability(Capability::Kernel);
        if address_bits == 64 {
            code.capability(Capability::Int64);
            code.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        } else {
            code.memory_model(AddressingModel::Physical32, MemoryModel::OpenCL);
        }
        // Intel's runtime crashes on non-uniform work-groups unless the module names a language that
        // has them.
        code.source(SourceLanguage::OpenCL_C, 200_000, None, None::<String>);
        let (uint, size_t) = (code.type_int(32, 0), code.type_int(address_bits, 0));
        let mut module =
            Self { code, uint, size_t, parameter_types: HashMap::new(), built_ins: Vec::new() };
        module.function(parameters, body).expect("the kernel's blocks are well nested");
        module.code.module().assemble()
    }

    fn function(
        &mut self,
        parameters: &[Parameter],
        body: impl FnOnce(&mut Self, &[Word]) -> Result,
    ) -> Result {
        let type_of = |parameter: &Parameter| match parameter {
            Parameter::Global => {
                self.code.type_pointer(None, StorageClass::CrossWorkgroup, self.uint)
            }
            Parameter::Local => self.code.type_pointer(None, StorageClass::Workgroup, self.uint),
            Parameter::Uint => self.uint,
        };
        let types: Vec<Word> = parameters.iter().map(type_of).collect();
        let void = self.code.type_void();
        let signature = self.code.type_function(void, types.clone());
        let function = self.code.begin_function(void, None, FunctionControl::NONE, signature)?;
        let arguments = types.iter().map(|&kind| self.code.function_parameter(kind));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.parameter_types.extend(arguments.iter().copied().zip(types));
        self.code.begin_block(None)?;
        body(self, &arguments)?;
        self.code.ret()?;
        self.code.end_function()?;
        self.code.entry_point(ExecutionModel::Kernel, function, "test", &self.built_ins);
        Ok(())
    }

    pub fn constant(&mut self, value: u32) -> Word {
        self.code.constant_bit32(self.uint, value)
    }

    /// Variables must come before all else in the body.
    pub fn variable(&mut self) -> Word {
        let pointer = self.code.type_pointer(None, StorageClass::Function, self.uint);
        self.code.variable(pointer, None, StorageClass::Function, None)
    }

    fn built_in(&mut self, which: BuiltIn, kind: Word) -> Result<Word> {
        let pointer = self.code.type_pointer(None, StorageClass::Input, kind);
        let id = self.code.id();
        let class = vec![Operand::StorageClass(StorageClass::Input)];
        let variable = rspirv::dr::Instruction::new(Op::Variable, Some(pointer), Some(id), class);
        self.code.module_mut().types_global_values.push(variable);
        self.code.decorate(id, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
        self.code.decorate(id, Decoration::Constant, []);
        self.built_ins.push(id);
        self.code.load(kind, None, id, None, [])
    }

    pub fn sub_group_built_in(&mut self, which: BuiltIn) -> Result<Word> {
        self.built_in(which, self.uint)
    }

    /// The first component of a three-dimensional built-in.
    pub fn first_dimension(&mut self, which: BuiltIn) -> Result<Word> {
        let vector = self.code.type_vector(self.size_t, 3);
        let all = self.built_in(which, vector)?;
        let first = self.code.composite_extract(self.size_t, None, all, [0])?;
        if self.size_t == self.uint {
            Ok(first)
        } else {
            self.code.u_convert(self.uint, None, first)
        }
    }

    pub fn add(&mut self, a: Word, b: Word) -> Result<Word> {
        self.code.i_add(self.uint, None, a, b)
    }

    pub fn subtract(&mut self, a: Word, b: Word) -> Result<Word> {
        self.code.i_sub(self.uint, None, a, b)
    }

    pub fn multiply_add(&mut self, a: Word, b: Word, addend: Word) -> Result<Word> {
        let product = self.code.i_mul(self.uint, None, a, b)?;
        self.add(product, addend)
    }

    pub fn less(&mut self, a: Word, b: Word) -> Result<Word> {
        let boolean = self.code.type_bool();
        self.code.u_less_than(boolean, None, a, b)
    }

    pub fn load(&mut self, pointer: Word) -> Result<Word> {
        self.code.load(self.uint, None, pointer, None, [])
    }

    pub fn store(&mut self, pointer: Word, value: Word) -> Result {
        self.code.store(pointer, value, None, [])
    }

    fn element(&mut self, array: Word, index: Word) -> Result<Word> {
        self.code.in_bounds_ptr_access_chain(self.parameter_types[&array], None, array, index, [])
    }

    pub fn load_element(&mut self, array: Word, index: Word) -> Result<Word> {
        let pointer = self.element(array, index)?;
        self.load(pointer)
    }

    pub fn store_element(&mut self, array: Word, index: Word, value: Word) -> Result {
        let pointer = self.element(array, index)?;
        self.store(pointer, value)
    }

    pub fn when(&mut self, condition: Word, then: impl FnOnce(&mut Self) -> Result) -> Result {
        let (inside, after) = (self.code.id(), self.code.id());
        self.code.branch_conditional(condition, inside, after, [])?;
        self.code.begin_block(Some(inside))?;
        then(self)?;
        self.code.branch(after)?;
        self.code.begin_block(Some(after)).map(drop)
    }

    /// Runs `body` once or more, with the variable `counter` going from 0 to below `times`.
    pub fn repeat(
        &mut self,
        counter: Word,
        times: u32,
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let [zero, one, times] = [0, 1, times].map(|n| self.constant(n));
        let (top, after) = (self.code.id(), self.code.id());
        self.store(counter, zero)?;
        self.code.branch(top)?;
        self.code.begin_block(Some(top))?;
        body(self)?;
        let done = self.load(counter)?;
        let next = self.add(done, one)?;
        self.store(counter, next)?;
        let again = self.less(next, times)?;
        self.code.branch_conditional(again, top, after, [])?;
        self.code.begin_block(Some(after)).map(drop)
    }
}

/// Has `spirv-val` judge a module for a target environment.
#[cfg(test)]
pub fn validate(module: &[u32], environment: &str) -> std::result::Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytemuck::cast_slice(module)).unwrap();
    let output = std::process::Command::new("spirv-val")
        .args(["--target-env", environment])
        .arg(file.path())
        .output()
        .expect("spirv-val does not start: install spirv-tools");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}
