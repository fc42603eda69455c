/* The native methods of Scenes.java. */
#include <jni.h>
#include <time.h>
#include <unistd.h>

#include "../spin.h"

/* In the order of Scenes.ACTIONS. */
enum action {
	GETPPID,
	SPIN,
	SLEEP,
	BLOCK
};

JNIEXPORT void JNICALL Java_Scenes_perform(JNIEnv *env, jclass class, jint action);
JNIEXPORT void JNICALL Java_Scenes_callThroughC(JNIEnv *env, jclass class, jobject task);

JNIEXPORT void JNICALL Java_Scenes_perform(JNIEnv *env, jclass class, jint action)
{
	(void)env;
	(void)class;
	if (action == GETPPID)
		getppid();
	else if (action == SPIN)
		spin(0.03);
	else
		usleep(action == SLEEP ? 20000 : 600000000);
}

static KEEP void relay(JNIEnv *env, jobject task)
{
	jmethodID run = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V");

	(*env)->CallVoidMethod(env, task, run);
}

JNIEXPORT void JNICALL Java_Scenes_callThroughC(JNIEnv *env, jclass class, jobject task)
{
	(void)class;
	relay(env, task);
}
