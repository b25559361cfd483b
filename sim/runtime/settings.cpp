// These functions set up, tune or log something that the simulation lacks, so they only succeed.
#define JUMAR_SUCCEEDS(name) \
  extern "C" int name() { return 0; }

JUMAR_SUCCEEDS(aclFinalize)
JUMAR_SUCCEEDS(aclnnInit)
JUMAR_SUCCEEDS(aclnnFinalize)
JUMAR_SUCCEEDS(aclAppLog)
JUMAR_SUCCEEDS(aclrtResetDevice)
JUMAR_SUCCEEDS(aclrtDestroyContext)
JUMAR_SUCCEEDS(aclrtCtxSetSysParamOpt)
JUMAR_SUCCEEDS(aclrtSetSysParamOpt)
JUMAR_SUCCEEDS(aclrtDeviceEnablePeerAccess)
JUMAR_SUCCEEDS(aclrtSetDeviceSatMode)
JUMAR_SUCCEEDS(aclrtSetStreamOverflowSwitch)
JUMAR_SUCCEEDS(aclrtSetExceptionInfoCallback)
JUMAR_SUCCEEDS(aclrtSetOpExecuteTimeOut)
JUMAR_SUCCEEDS(aclrtSetOpWaitTimeout)
JUMAR_SUCCEEDS(aclrtSetStreamAttribute)
JUMAR_SUCCEEDS(aclrtSetStreamFailureMode)
JUMAR_SUCCEEDS(aclrtSubscribeReport)
JUMAR_SUCCEEDS(aclSetTensorDescName)
JUMAR_SUCCEEDS(aclSetTensorFormat)
JUMAR_SUCCEEDS(aclSetTensorShape)
JUMAR_SUCCEEDS(aclSetCompileopt)
JUMAR_SUCCEEDS(aclopSetCompileFlag)
JUMAR_SUCCEEDS(acltdtCreateChannelWithCapacity)  // MindSpore accepts the null channel.
JUMAR_SUCCEEDS(HcclSetConfig)
JUMAR_SUCCEEDS(MsprofRegisterCallback)
